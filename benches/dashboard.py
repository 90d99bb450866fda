"""Times a click on a dashboard of 12 tiles in Chromium, against DuckDB on the same queries.

Exits with 1 if a figure was wrong or a measurement failed. A missed target is only reported.
"""

import argparse
import json
import sys
from decimal import Decimal
from pathlib import Path
from statistics import median

from harness.analytics.stores import DuckDb, Liveset
from harness.client import HOST, Json, call
from harness.data import LINEITEMS, lineitem
from harness.errors import expect
from harness.folders import scratch
from harness.home import write_config
from harness.options import at_least
from harness.process import run
from harness.suite import Scorecard, run_whole
from harness.systems.duckdb import literal
from harness.timing import timed

BROWSER_TESTS = Path(__file__).resolve().parent.parent / "tests" / "browser"
CLICKED = "l_shipmode"
PRICE = "sum(l_extendedprice)"
ROWS = "FROM stored.lineitem WHERE {selection}"
LISTED = ["l_orderkey", "l_linenumber", "l_shipdate", "l_extendedprice"]

# Each tile, and what DuckDB is asked for it. The figures come first.
TILES: list[tuple[dict[str, Json], str]] = [
    ({"type": "figure"}, f"SELECT count(*) {ROWS}"),
    ({"type": "figure", "metric": PRICE}, f"SELECT {PRICE} {ROWS}"),
    ({"type": "figure", "metric": "sum(l_quantity)"}, f"SELECT sum(l_quantity) {ROWS}"),
    (
        {"type": "figure", "metric": "distinct(l_suppkey)"},
        f"SELECT count(DISTINCT l_suppkey) {ROWS}",
    ),
    (
        {"type": "chart", "by": "month(l_shipdate)", "metric": PRICE},
        f"SELECT date_trunc('month', l_shipdate)::DATE, {PRICE} {ROWS} GROUP BY 1 ORDER BY 1",
    ),
    (
        {"type": "chart", "chart": "bar", "by": "year(l_receiptdate)", "series": "l_returnflag"},
        f"SELECT year(l_receiptdate), l_returnflag, count(*) {ROWS} GROUP BY 1, 2 ORDER BY 1",
    ),
    (
        {"type": "chart", "by": "l_suppkey", "metric": PRICE, "sort": [f"-{PRICE}"]},
        f"SELECT l_suppkey, {PRICE} {ROWS} GROUP BY 1 ORDER BY 2 DESC LIMIT 8",
    ),
    (
        {"type": "chart", "by": "l_discount", "metric": "avg(l_quantity)"},
        f"SELECT l_discount, avg(l_quantity) {ROWS} GROUP BY 1 ORDER BY 1",
    ),
    (
        {"type": "facet", "attribute": CLICKED},
        f"SELECT {CLICKED}, count(*) FROM stored.lineitem GROUP BY 1 ORDER BY 2 DESC",
    ),
    (
        {"type": "facet", "attribute": "l_shipinstruct"},
        f"SELECT l_shipinstruct, count(*) {ROWS} GROUP BY 1 ORDER BY 2 DESC",
    ),
    (
        {"type": "pivot", "rows": ["l_returnflag"], "columns": ["l_linestatus"], "metric": PRICE},
        f"SELECT l_returnflag, l_linestatus, {PRICE} {ROWS} GROUP BY CUBE (1, 2)",
    ),
    (
        {"type": "table", "select": LISTED, "sort": ["-l_extendedprice"]},
        f"SELECT {', '.join(LISTED)} {ROWS} ORDER BY l_extendedprice DESC LIMIT 10",
    ),
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=at_least(1000), default=LINEITEMS)
    parser.add_argument("--runs", type=at_least(1), default=5, help="default: %(default)s")
    return run_whole("dashboard", parser, work)


def clicks_in_browser(port: int) -> list[Json]:
    url = f"http://{HOST}:{port}/#/dashboards/lines"
    return list(json.loads(run(["node", "time-clicks.js", url, CLICKED], cwd=BROWSER_TESTS)))


def duckdb_ms(port: int, click: Json) -> float:
    """Also holds the figures that the page showed to DuckDB's."""
    selection = f"{CLICKED} = {literal(click['value'])}"
    statements = [sql.format(selection=selection) for _, sql in TILES]
    answers, seconds = timed(lambda: call(port, "POST", "/", statements))
    shown = [Decimal(text.replace(",", "")) for text in click["figures"]]
    expect("tiles that failed", click["failed"], 0)
    expect("the figures", shown, [Decimal(str(rows[0][0])) for rows in answers[:4]])
    return seconds * 1000


def work(card: Scorecard, options: argparse.Namespace) -> None:
    if not (BROWSER_TESTS / "node_modules").exists():
        run(["npm", "ci", "--no-audit", "--no-fund"], cwd=BROWSER_TESTS)
    table = lineitem(options.rows)
    drawn: list[float] = []
    answered: list[float] = []
    with scratch("dashboard") as home, scratch("dashboard-duckdb") as folder:
        liveset, duckdb = Liveset(table, home), DuckDb(table, folder)
        liveset.load()
        duckdb.load()
        tiles = [tile for tile, _ in TILES]
        write_config(home, "dashboards/lines", {"dataset": table.name, "tiles": tiles})
        with liveset.started() as liveset_port, duckdb.started() as duckdb_port:
            for _ in range(options.runs):
                clicks = clicks_in_browser(liveset_port)
                drawn.append(median(float(click["ms"]) for click in clicks))
                answered.append(median(duckdb_ms(duckdb_port, click) for click in clicks))
    card.at_most_times(
        card.record("from a click to 12 drawn tiles, ms", median(drawn)),
        0.5,
        card.record("DuckDB's 12 queries, ms", median(answered)),
    )


if __name__ == "__main__":
    sys.exit(main())
