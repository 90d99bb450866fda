"""Asks one system at a time the analytic questions on lineitem."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness.analytics import answers
from harness.analytics.questions import QUESTIONS
from harness.analytics.stores import Store
from harness.client import Connection, Json
from harness.data import Table, lineitem
from harness.home import write_home
from harness.results import number
from harness.tpch import Rows

ON_LINEITEM = {question.name: question for question in QUESTIONS if question.table is lineitem}
LOOKUP = ON_LINEITEM["one-line"]
RUNS = 3
"""After one that is not timed. Quick questions get more."""
QUICK_RUNS = 21
QUICK_SECONDS = 0.02
MIB = 1 << 20
"""The unit of `memory_mb`."""


@dataclass(frozen=True)
class Asked:
    ms: float
    answers: list[Rows]


def write_table_home(home: Path, table: Table, server: Mapping[str, Json]) -> None:
    source = {"source": {"file": table.path}, "attributes": table.columns}
    write_home(home, {table.name: {"key": table.key, "cache": False} | source}, {}, server)


def ask_all(store: Store, port: int) -> dict[str, Asked]:
    asked = {}
    with Connection(port) as connection:
        for name, question in ON_LINEITEM.items():
            request = store.request(question)
            replies = [connection.send(request) for _ in range(1 + RUNS)]
            if replies[-1].seconds < QUICK_SECONDS:
                replies += [connection.send(request) for _ in range(QUICK_RUNS - RUNS)]
            ms = median(reply.seconds for reply in replies[1:]) * 1000
            asked[name] = Asked(ms, [store.answer(question, reply) for reply in replies])
            print(f"{name}: {store.name} {number(ms)} ms", file=sys.stderr)
    return asked


def check_alike(table: Table, by_system: Mapping[str, Mapping[str, Asked]]) -> None:
    for name, question in ON_LINEITEM.items():
        given = {system: asked[name].answers for system, asked in by_system.items()}
        answers.check(question, table, given)
