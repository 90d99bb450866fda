"""Lineitem and a tenth of it, with the default budget. Each figure is held against the tenth's."""

import random
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

from harness.analytics.stores import Liveset
from harness.client import Connection, call
from harness.data import Table, lineitem
from harness.errors import BenchError, expect
from harness.folders import scratch
from harness.home import API, LivesetServer, launch, serve_home
from harness.process import START_SECONDS, free_port
from harness.scale.asking import LOOKUP, ON_LINEITEM, ask_all, write_table_home
from harness.suite import Figure, Scorecard
from harness.timing import timed

CHANGED_ROWS = 1_000
PUSHES = 7
STARTS = 5
MOST_GROWTH = {"load, s": 12, "1,000 changed rows, ms": 2, "start to the first answer, ms": 3}
MOST_GROWTH_OF_SCAN = 12
MOST_GROWTH_OF_LOOKUP = 2


def measure(card: Scorecard, rows: int) -> None:
    small, large = (_figures(lineitem(count)) for count in (rows // 10, rows))
    card.tables["Ten times the rows"] = [
        {"work": work, "a tenth": small[work], "all": large[work], "times": large[work] / value}
        for work, value in small.items()
    ]
    scans = [name for name in ON_LINEITEM if name != LOOKUP.name]
    worst_scan = max(scans, key=lambda name: large[name] / small[name])
    limits = MOST_GROWTH | {worst_scan: MOST_GROWTH_OF_SCAN, LOOKUP.name: MOST_GROWTH_OF_LOOKUP}
    for work, limit in limits.items():
        card.at_most_times(
            Figure(f"growth: {work}", large[work]), limit, Figure("a tenth", small[work])
        )


def _figures(table: Table) -> dict[str, float]:
    """A question's figure is in milliseconds, under its name."""
    with scratch("liveset") as home:
        write_table_home(home, table, {})
        store = Liveset(table, home)
        started = time.perf_counter()
        with serve_home(home) as server:
            figures = {"load, s": time.perf_counter() - started}
            figures |= {name: asked.ms for name, asked in ask_all(store, server.port).items()}
            first, *later = (_push_changes(server, table, seed) for seed in range(1 + PUSHES))
        figures["the first 1,000 changed rows, ms"] = first
        figures["1,000 changed rows, ms"] = median(later)
        starts = (_start_to_answer(home, store) for _ in range(STARTS))
        return figures | {"start to the first answer, ms": median(starts)}


def _push_changes(server: LivesetServer, table: Table, seed: int) -> float:
    """Gives rows from all over the table a tax that none has had."""
    draws = random.Random(seed)
    tax = [*table.columns].index("l_tax")
    lines: set[bytes] = set()
    with table.path.open("rb") as file:
        header = file.readline()
        while len(lines) < CHANGED_ROWS:
            file.seek(draws.randrange(table.path.stat().st_size - 1_000))
            file.readline()
            cells = file.readline().split(b",")
            cells[tax] = f"{seed + 1}.00".encode()
            lines.add(b",".join(cells))
    path = f"{API}/datasets/{table.name}/rows?operation=upsert&format=csv&wait=true"
    body = header + b"".join(sorted(lines))
    job, seconds = timed(
        lambda: server.succeeded(call(server.port, "POST", path, body, "text/csv"))
    )
    expect("rows updated", job["rows"]["updated"], CHANGED_ROWS)
    return seconds * 1000


def _start_to_answer(home: Path, store: Liveset) -> float:
    port, request = free_port(), store.request(LOOKUP)
    started = time.perf_counter()
    with launch(home, port, wait=False):
        while (seconds := time.perf_counter() - started) < START_SECONDS:
            with suppress(ConnectionError), Connection(port) as connection:
                reply = connection.send(request)
                seconds = time.perf_counter() - started
                expect("rows found", len(store.answer(LOOKUP, reply)), 1)
                return seconds * 1000
            time.sleep(0.001)
    raise BenchError("Liveset did not start")
