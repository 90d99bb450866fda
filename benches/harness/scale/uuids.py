"""Reloads a table whose keys are in no order, and a tenth of it, within a budget."""

from harness.data import uuids
from harness.errors import expect
from harness.folders import scratch
from harness.home import serve_home
from harness.scale.asking import MIB, write_table_home
from harness.scale.budget import MOST_OF_BUDGET
from harness.suite import Figure, Scorecard
from harness.timing import timed

MEMORY_MB = 1024
MOST_GROWTH = 12


def measure(card: Scorecard, rows: int) -> None:
    small, large = (_reload(card, count) for count in (rows // 10, rows))
    card.at_most_times(large, MOST_GROWTH, small)


def _reload(card: Scorecard, rows: int) -> Figure:
    table = uuids(rows)
    with scratch("liveset") as home:
        write_table_home(home, table, {"memory_mb": MEMORY_MB})
        with serve_home(home) as server:
            job, seconds = timed(lambda: server.load(table.name))
            peak = server.process.peak_memory() / MIB
    expect("rows found unchanged", job["rows"]["unchanged"], rows)
    memory = card.record(f"uuids, {rows:,} rows: peak memory, MiB", peak)
    card.at_most_times(memory, MOST_OF_BUDGET, Figure("memory_mb", MEMORY_MB))
    return card.record(f"uuids, {rows:,} rows: reload, s", seconds)
