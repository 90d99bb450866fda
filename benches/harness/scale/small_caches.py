"""Work that outgrows a small column cache: its memory stays near that, and its time in step."""

from pathlib import Path

from harness.client import Connection, Json, encode
from harness.data import uuids
from harness.errors import expect
from harness.folders import scratch
from harness.home import API, serve_home, write_home
from harness.scale.asking import MIB, write_table_home
from harness.suite import Figure, Scorecard
from harness.timing import timed

MOST_GROWTH = 12


def measure(card: Scorecard) -> None:
    _long_cells(card)
    _many_ranges(card)
    for work, rows in ((_reload_uuids, 2_000_000), (_export_wide_rows, 70_000)):
        small, large = (work(card, count) for count in (rows // 10, rows))
        card.at_most_times(large, MOST_GROWTH, small)


def _load(home: Path, lines: list[str], attributes: Json, server: Json) -> None:
    """Leaves no process running, so that the next one's peak is that of its queries."""
    (home / "rows.csv").write_text("\n".join(lines) + "\n")
    definition = {"key": "id", "cache": False, "source": {"file": "rows.csv"}}
    write_home(home, {"rows": definition | {"attributes": attributes}}, {}, server)
    with serve_home(home) as loading:
        expect("rows loaded", loading.query("rows", {"limit": 0})["total"], len(lines) - 1)


def _long_cells(card: Scorecard) -> None:
    cache_mb = 64
    lines = ["id,note", *(f"{row},{f'{row:09} ' * 10_000}." for row in range(6_000))]
    with scratch("liveset") as home:
        _load(home, lines, {"note": {"search": False}}, {"column_cache_mb": cache_mb})
        with serve_home(home) as server:
            expect("rows shown", len(server.query("rows", {})["rows"]), 25)
            card.record("100 KB cells: peak after a page, MiB", server.process.peak_memory() / MIB)
            exported = server.export("rows", "csv").content()
            expect("lines exported", exported.count(b"\n"), len(lines))
            peak = server.process.peak_memory() / MIB
    figure = card.record("100 KB cells: peak after an export, MiB", peak)
    card.at_most_times(figure, 3, Figure("column_cache_mb", cache_mb))


def _many_ranges(card: Scorecard) -> None:
    with scratch("liveset") as home:
        _load(home, ["id,n", "1,1", "2,2"], {}, {"column_cache_mb": 8})
        with serve_home(home) as server, Connection(server.port) as connection:

            def memory_after(first: int, end: int) -> Figure:
                for number in range(first, end):
                    ranges = [{"name": "all", "lte": number + 2}]
                    query = {"groups": {"g": {"by": [{"attribute": "n", "ranges": ranges}]}}}
                    reply = connection.send(encode("POST", f"{API}/datasets/rows/query", query))
                    expect("rows counted", reply.json()["groups"]["g"]["rows"][0]["count"], 2)
                label = f"different ranges: memory after {end:,}, MiB"
                return card.record(label, server.process.memory() / MIB)

            memory_after(0, 100)
            memory_after(100, 10_000)
            full = memory_after(10_000, 30_000)
            card.at_most_times(memory_after(30_000, 60_000), 1.1, full)


def _reload_uuids(card: Scorecard, rows: int) -> Figure:
    table = uuids(rows)
    with scratch("liveset") as home:
        write_table_home(home, table, {"column_cache_mb": 40})
        with serve_home(home) as server:
            job, seconds = timed(lambda: server.load(table.name))
    expect("rows found unchanged", job["rows"]["unchanged"], rows)
    return card.record(f"a 40 MB cache: reloading {rows:,} UUID keys, s", seconds)


def _export_wide_rows(card: Scorecard, rows: int) -> Figure:
    header = ",".join(["id", *(f"c{column}" for column in range(999))])
    cells = [",".join(str((shift + n) * 7919 % 1_000) for n in range(999)) for shift in range(997)]
    lines = [header, *(f"{row},{cells[row % 997]}" for row in range(rows))]
    with scratch("liveset") as home:
        _load(home, lines, {}, {"column_cache_mb": 64})
        with serve_home(home) as server:
            reply = server.export("rows", "csv")
    expect("the export is the file", reply.content().decode().splitlines() == lines, True)
    return card.record(f"a 64 MB cache: exporting {rows:,} rows of 1,000 columns, s", reply.seconds)
