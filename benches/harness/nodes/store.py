"""SeaweedFS, and a node's own way to it, which can be cut."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Literal

from harness.client import HOST
from harness.errors import BenchError
from harness.folders import BENCHES, work_folder
from harness.process import free_port, run, serve

STAGING = "s3://liveset/staging"
SECRET = "liveset"

Mood = Literal["sound", "down", "loses a reply", "delays a write"]
"""The last two act on the next publication that is written, and the way is down after that."""


def _has_bucket(port: int) -> bool:
    signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{SECRET}:{SECRET}"]
    with suppress(BenchError):
        run(["curl", "--fail", "--noproxy", "*", *signed, f"http://{HOST}:{port}/liveset"])
        return True
    return False


@contextmanager
def seaweedfs() -> Iterator[int]:
    """Gives the port of a store with an empty bucket."""
    port, folder = free_port(), work_folder("seaweedfs")
    script = BENCHES.parent / ".ci" / "seaweedfs"
    try:
        with serve(
            "seaweedfs", [script, folder, str(port)], cwd=folder, ready=lambda: _has_bucket(port)
        ):
            yield port
    finally:
        run(["rm", "-rf", folder / f"store-{port}"])


def environment(port: int) -> dict[str, str]:
    url = f"http://{HOST}:{port}"
    return {
        "AWS_ENDPOINT_URL": url,
        "AWS_ENDPOINT_URL_S3": url,
        "AWS_ACCESS_KEY_ID": SECRET,
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }


@dataclass
class Link:
    """Passes one node's requests on, and counts them."""

    store: int
    port: int = 0
    mood: Mood = "sound"
    requests: int = 0
    writes: int = 0
    bytes_down: int = 0
    bytes_up: int = 0

    def relay(self, request: BaseHTTPRequestHandler) -> None:
        body = request.rfile.read(int(request.headers.get("content-length", 0)))
        mood, path = self.mood, request.path
        request.close_connection = True
        if mood == "down":
            return
        publishes = (
            request.command == "PUT" and "/publications/" in path and "/records/" not in path
        )
        is_struck = publishes and mood != "sound"
        if is_struck:
            self.mood = "down"
        if is_struck and mood == "delays a write":
            request.connection.shutdown(2)
            time.sleep(1)

        # Now, since a store that stalls may answer long after the node has sent it again.
        self.bytes_up += len(body)
        upstream = HTTPConnection(HOST, self.store)
        upstream.request(request.command, path, body, dict(request.headers))
        reply = upstream.getresponse()
        contents = reply.read()
        upstream.close()
        self.requests += 1
        self.writes += request.command != "GET"
        self.bytes_down += len(contents)
        if is_struck:
            return
        request.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() not in ("transfer-encoding", "content-length", "connection"):
                request.send_header(name, value)
        request.send_header("content-length", str(len(contents)))
        request.send_header("connection", "close")
        request.end_headers()
        request.wfile.write(contents)


@contextmanager
def link_to(store: int) -> Iterator[Link]:
    link = Link(store)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def relay(self) -> None:
            # Its node may be killed at any moment.
            with suppress(OSError, HTTPException):
                link.relay(self)

        do_GET = do_PUT = do_DELETE = relay  # noqa: N815

    class Proxy(ThreadingHTTPServer):
        request_queue_size = 64

    with Proxy((HOST, 0), Handler) as server:
        link.port = server.server_address[1]
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield link
        finally:
            server.shutdown()
