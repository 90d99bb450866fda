"""ClickHouse, as `chdb`, behind as little HTTP as DuckDB is.

Usage: clickhouse_server.py PORT FOLDER. A request's body is one statement, and the answer has a
line of JSON for each row. There is one session, so connections are served one after another.
"""

import signal
import sys
from socketserver import StreamRequestHandler, TCPServer

from chdb.session import Session

SESSION = Session(sys.argv[2])


class Handler(StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self) -> None:
        while self.rfile.readline():
            length = 0
            while line := self.rfile.readline().strip().lower():
                if line.startswith(b"content-length:"):
                    length = int(line.partition(b":")[2])
            sql = self.rfile.read(length).decode() or "SELECT 1"
            try:
                status, body = "200 OK", SESSION.query(sql, "JSONCompactEachRow").bytes()
            except Exception as error:
                status, body = "400 Bad Request", str(error).encode()
            head = f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\n\r\n"
            self.wfile.write(head.encode() + body)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with SESSION:
        TCPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
