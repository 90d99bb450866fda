"""Lineitem in Liveset and in DuckDB, one after the other, each under the same limit on memory."""

import time
from statistics import geometric_mean

from harness.analytics import answers
from harness.analytics.stores import DuckDb, Liveset
from harness.data import Table, lineitem
from harness.folders import disk_usage, scratch
from harness.home import serve_home
from harness.results import MB
from harness.scale.asking import MIB, ON_LINEITEM, Asked, ask_all, check_alike, write_table_home
from harness.suite import Figure, Scorecard
from harness.timing import seconds_of, traffic

MEMORY_MB = 2048
MOST_OF_BUDGET = 1.15
DURING_RELOAD = ("one-line", "some-modes", "dearest-lines", "pricing-summary")
PAUSE_SECONDS = 1.0
"""Between the starts of two questions during the reload."""


def measure(card: Scorecard, rows: int) -> None:
    table = lineitem(rows)
    card.record("budget: rows", table.rows)
    with scratch("duckdb") as folder:
        duckdb = DuckDb(table, folder, [f"SET memory_limit = '{MEMORY_MB}MiB'"])
        their_load = card.record("budget: DuckDB's load, s", seconds_of(duckdb.load))
        their_disk = card.record("budget: DuckDB's disk, MB", disk_usage(folder) / MB)
        with duckdb.started() as port:
            theirs = ask_all(duckdb, port)
    ours = _measure_liveset(card, table, their_load, their_disk)

    check_alike(table, {"liveset": ours, "duckdb": theirs})
    card.tables["Under the budget"] = [
        {"question": name, "liveset, ms": ours[name].ms, "duckdb, ms": theirs[name].ms}
        for name in ON_LINEITEM
    ]
    own_mean, their_mean = (
        card.record(
            f"budget: {system}'s questions, geometric mean, ms",
            geometric_mean(question.ms for question in asked.values()),
        )
        for system, asked in (("Liveset", ours), ("DuckDB", theirs))
    )
    card.at_most_times(own_mean, 1, their_mean)


def _measure_liveset(
    card: Scorecard, table: Table, their_load: Figure, their_disk: Figure
) -> dict[str, Asked]:
    with scratch("liveset") as home:
        write_table_home(home, table, {"memory_mb": MEMORY_MB})
        store = Liveset(table, home)
        started = time.perf_counter()
        with serve_home(home) as server:
            load = card.record("budget: load, s", time.perf_counter() - started)
            disk = card.record("budget: disk, MB", disk_usage(home / "indexes") / MB)
            asked = ask_all(store, server.port)

            requests = [(name, store.request(ON_LINEITEM[name])) for name in DURING_RELOAD]
            with traffic(server.port, requests, PAUSE_SECONDS) as answered:
                seconds = seconds_of(lambda: server.load(table.name))
            peak = card.record("budget: peak memory, MiB", server.process.peak_memory() / MIB)

    for name, reply in answered:
        question = ON_LINEITEM[name]
        given = {"before": asked[name].answers, "during": [store.answer(question, reply)]}
        answers.check(question, table, given)
    card.record("budget: answers during the reload", len(answered))
    card.at_most_times(load, 1, their_load)
    card.at_most_times(card.record("budget: reload under queries, s", seconds), 1, their_load)
    card.at_most_times(disk, 1, their_disk)
    card.at_most_times(peak, MOST_OF_BUDGET, Figure("memory_mb", MEMORY_MB))
    return asked
