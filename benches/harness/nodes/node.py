"""One Liveset process of several, which can be stopped and started again on its port."""

import json
import os
import signal
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from harness.client import HOST, Json
from harness.errors import BenchError
from harness.folders import scratch
from harness.home import API, binary, write_config
from harness.nodes.store import STAGING, Link, environment, link_to
from harness.process import answers, free_port, serve

PATIENCE_SECONDS = 120


def wait_for(what: str, has_happened: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not has_happened():
        if time.monotonic() > deadline:
            raise BenchError(f"gave up waiting for {what}")
        time.sleep(0.01)


@dataclass(frozen=True)
class Answer:
    status: int
    publication: int
    body: Json


def ask(port: int, method: str, path: str, body: Json = None, after: int = 0) -> Answer:
    """`path` follows /api/v1."""
    headers = {"content-type": "application/json", "liveset-after": str(after), "host": HOST}
    with closing(HTTPConnection(HOST, port, timeout=PATIENCE_SECONDS)) as connection:
        connection.request(method, API + path, None if body is None else json.dumps(body), headers)
        reply = connection.getresponse()
        text = reply.read()
    publication = reply.getheader("liveset-publication")
    if publication is None:
        error = {"code": None, "message": text[:300].decode(errors="replace")}
        return Answer(reply.status, 0, {"error": error})
    return Answer(reply.status, int(publication), json.loads(text))


class Node:
    def __init__(self, name: str, home: Path, link: Link) -> None:
        self.name = name
        self.home = home
        self.link = link
        self.port = free_port()
        self.turns = 0
        """Rises as it starts and as it stops, so it is odd while the node must answer."""
        self._pid = 0
        self._running = ExitStack()

    def configure(self, server: Mapping[str, Json], database: Path | None = None) -> None:
        settings = {
            "server": server,
            "online_full_load": {"enabled": True, "datasets": ["*"], "staging": STAGING},
            "connections": {"source": {"url": f"sqlite:{database}"}} if database else {},
        }
        write_config(self.home, "liveset", settings)

    def start(self, *, follows: bool) -> None:
        command: list[str | Path] = [binary(), "--home", self.home, "serve"]
        command += ["--listen", f"{HOST}:{self.port}", *(["--follow"] if follows else [])]
        ready, env = answers(self.port, "/ready"), environment(self.link.port)
        server = serve(self.name, command, cwd=self.home, ready=ready, env=env)
        self._pid = self._running.enter_context(server).pid
        self.turns += 1

    def send(self, number: signal.Signals) -> None:
        os.kill(self._pid, number)

    def stop(self, number: signal.Signals = signal.SIGTERM) -> None:
        if self.turns % 2 == 1:
            self.turns += 1
            self.send(number)
            self.send(signal.SIGCONT)
        self._running.close()

    def publication(self) -> int:
        return ask(self.port, "GET", "/node").publication

    def catch_up_with(self, leader: "Node") -> None:
        newest = leader.publication()
        wait_for(f"{self.name} to reach {newest}", lambda: self.publication() >= newest)


@contextmanager
def node_on(store: int, name: str) -> Iterator[Node]:
    """It has an empty home, and is not started."""
    with scratch(name) as home, link_to(store) as link:
        node = Node(name, home, link)
        try:
            yield node
        finally:
            node.stop()
