"""Restarts every node in turn behind nginx, which is set up as the manual says."""

import re
import signal
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from threading import local

from harness.client import HOST
from harness.errors import BenchError, expect
from harness.folders import BENCHES, scratch
from harness.nodes.node import Node, wait_for
from harness.nodes.trio import clients, three_nodes
from harness.process import answers, free_port, serve
from harness.suite import Scorecard

READERS = 4
ANSWERS_BETWEEN = 60


def _settings(folder: Path, port: int, nodes: list[Node]) -> str:
    recipe = re.search(
        r"```nginx\n(.*?)```", (BENCHES.parent / "docs/followers.md").read_text(), re.S
    )
    if recipe is None:
        raise BenchError("docs/followers.md has no settings for nginx")
    text = recipe[1].replace("listen 80;", f"listen {HOST}:{port};")
    for name, node in zip("abc", nodes, strict=True):
        text = text.replace(f"{name}.internal:7700", f"{HOST}:{node.port}")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in kinds)
    main = f"daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}"
    return f"{main}\nhttp {{ access_log off; {temporary}\n{text}}}\n"


def measure(card: Scorecard, rounds: int) -> None:
    with three_nodes() as (nodes, ledger), scratch("nginx") as folder:
        port, seen = free_port(), local()
        (folder / "nginx.conf").write_text(_settings(folder, port, nodes))

        def read() -> None:
            answer = ledger.read(port, after=getattr(seen, "publication", 0))
            expect(f"the status, with {answer.body}", answer.status, 200)
            seen.publication = answer.publication

        def write() -> None:
            with suppress(OSError, HTTPException):
                ledger.write(nodes[0].port)

        nginx: list[str | Path] = ["nginx", "-e", "stderr", "-c", folder / "nginx.conf"]
        with (
            serve("nginx", nginx, cwd=folder, ready=answers(port, "/ready")),
            clients([write, *[read] * READERS]) as check_clients,
        ):

            def let_some_pass() -> None:
                enough = ledger.answers + ANSWERS_BETWEEN

                def has_enough() -> bool:
                    check_clients()
                    return ledger.answers >= enough

                wait_for("answers", has_enough)

            for turn in range(rounds):
                for node in nodes:
                    node.stop(signal.SIGKILL if turn % 2 else signal.SIGTERM)
                    let_some_pass()
                    node.start(follows=node is not nodes[0])
                    let_some_pass()
    card.record("restarts behind nginx", rounds * len(nodes))
    card.record("restarts: answers, of which none failed", ledger.answers)
