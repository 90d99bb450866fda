"""Times TPC-H's queries on related datasets: after a start, warm, after a swap and after a push."""

import math
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import count
from pathlib import Path
from statistics import geometric_mean, median

from harness.analytics.answers import FLOAT_TOLERANCE
from harness.analytics.joins import DECIMALS, JOINS, MODEL, Join
from harness.analytics.measure import WARM_UPS, Repeats
from harness.client import Connection, Json, call, encode
from harness.data import LINEITEMS
from harness.errors import WrongAnswerError, expect
from harness.folders import scratch
from harness.home import API, LivesetServer, serve_home, write_config, write_home
from harness.process import answers, free_port, run, serve
from harness.suite import Cell, Scorecard
from harness.systems import duckdb
from harness.systems.duckdb import literal
from harness.targets import Verdict
from harness.tpch import Rows

LEAST_SPEED = 1
LEAST_MEAN_SPEED = 2
MOST_AFTER_SWAP = 3
MOST_AFTER_PUSH = 3

PUSHED: Mapping[str, tuple[Mapping[str, int], str]] = {
    "lineitem": ({"l_orderkey": 1, "l_linenumber": 1}, "l_comment"),
    "orders": ({"o_orderkey": 1}, "o_comment"),
    "part": ({"p_partkey": 1}, "p_comment"),
}
"""A row's key in each, and a column of it that no query shows."""


class Times:
    """Milliseconds by occasion and query. Every answer is held against DuckDB's first."""

    def __init__(self) -> None:
        self._seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
        self._expected: dict[str, Rows] = {}

    def ms(self, occasion: str, name: str) -> float:
        return median(self._seconds[occasion, name]) * 1000

    def ask_duckdb(self, occasion: str, port: int, join: Join) -> None:
        with Connection(port) as connection:
            reply = connection.send(encode("POST", "/", [join.sql]))
        self._seconds[occasion, join.name].append(reply.seconds)
        self._expected.setdefault(join.name, list(reply.json()[0]))

    def ask_liveset(self, occasion: str, port: int, join: Join) -> None:
        with Connection(port) as connection:
            request = encode("POST", f"{API}/datasets/{join.dataset}/query", join.query)
            reply = connection.send(request)
        self._seconds[occasion, join.name].append(reply.seconds)
        body = reply.json()
        expect("cached, with the cache off", body["cached"], False)
        rows = body["groups"]["g"]["rows"] if body["groups"] else body["rows"] or [body["metrics"]]
        _check(join, [list(row.values()) for row in rows], self._expected[join.name])


def _check(join: Join, found: Rows, expected: Rows) -> None:
    expect(f"the rows of {join.name}", len(found), len(expected))
    for ours, theirs in zip(found, expected, strict=True):
        if not all(_same(one, other) for one, other in zip(ours, theirs, strict=True)):
            raise WrongAnswerError(f"{join.name}: {ours} against DuckDB's {theirs}")


def _same(ours: Json, theirs: Json) -> bool:
    if ours is None or theirs is None or isinstance(ours, str):
        return bool(ours == theirs)
    if isinstance(theirs, str | int):
        # DuckDB's decimals arrive as text.
        return Decimal(ours) == Decimal(theirs)
    return math.isclose(ours, theirs, rel_tol=FLOAT_TOLERANCE)


@contextmanager
def _duckdb(folder: Path) -> Iterator[int]:
    port = free_port()
    command = [sys.executable, "-P", str(duckdb.SERVER), str(port)]
    with serve("duckdb", command, cwd=folder, ready=answers(port, "/")):
        attach = "ATTACH 'stored.duckdb' AS stored (STORAGE_VERSION 'latest')"
        call(port, "POST", "/", [attach, "SELECT 1.5, DATE '2000-01-01'"])
        views = [f"CREATE VIEW {table} AS FROM stored.{table}" for table in MODEL]
        if call(port, "POST", "/", ["SELECT count(*) FROM duckdb_tables()"])[0][0][0]:
            call(port, "POST", "/", views)
        yield port


def _prepare(folder: Path, rows: int) -> None:
    """Writes the tables, and loads them into both systems."""
    generator = Path(sys.executable).with_name("tpchgen-cli")
    scale, tables = str(rows / LINEITEMS), ",".join(MODEL)
    run([generator, "csv", "-s", scale, "--tables", tables, "--output-dir", folder])
    datasets, statements = {}, []
    for table, model in MODEL.items():
        file, decimals = folder / f"{table}.csv", DECIMALS.get(table, ())
        attributes = dict.fromkeys(decimals, "decimal(2)")
        datasets[table] = {
            "source": {"file": file},
            "attributes": attributes,
            "cache": False,
            **model,
        }
        types = ", ".join(f"'{name}': 'DECIMAL(15, 2)'" for name in decimals)
        options = f", types = {{{types}}}" if decimals else ""
        statements.append(f"CREATE TABLE stored.{table} AS FROM read_csv({literal(file)}{options})")
    with _duckdb(folder) as port:
        call(port, "POST", "/", [*statements, "CHECKPOINT stored"])
    write_home(folder, datasets, {})
    write_config(
        folder, "plans/all", {"steps": [{"dataset": key, "type": "full"} for key in MODEL]}
    )
    with serve_home(folder):
        pass


def _push(server: LivesetServer, dataset: str, text: str) -> None:
    key, column = PUSHED[dataset]
    path = f"/datasets/{dataset}/rows?wait=true&operation=update"
    server.succeeded(server.api("POST", path, [{**key, column: text}]))


def measure(card: Scorecard, rows: int, repeats: Repeats) -> None:
    times = Times()
    with scratch("related") as folder:
        print("tpch: loading", file=sys.stderr)
        _prepare(folder, rows)
        for join in JOINS:
            for _ in range(repeats.starts):
                with _duckdb(folder) as port:
                    times.ask_duckdb("duckdb, start", port, join)
                with serve_home(folder) as server:
                    times.ask_liveset("start", server.port, join)
        with _duckdb(folder) as port, serve_home(folder) as server:
            for join in JOINS:
                for round_number in range(WARM_UPS + repeats.runs):
                    occasion = "warm" if round_number >= WARM_UPS else "warm-up"
                    times.ask_duckdb(f"duckdb, {occasion}", port, join)
                    times.ask_liveset(occasion, server.port, join)
            _after_loads(card, times, server, repeats)
    _report(card, times, has_starts=repeats.starts > 0)


def _after_loads(card: Scorecard, times: Times, server: LivesetServer, repeats: Repeats) -> None:
    texts = (f"changed {number}" for number in count())
    for dataset in PUSHED:
        seconds = []
        for _ in range(min(repeats.runs, 3)):
            before = time.monotonic()
            _push(server, dataset, next(texts))
            seconds.append(time.monotonic() - before)
            for join in JOINS:
                times.ask_liveset(f"push to {dataset}", server.port, join)
        card.record(f"tpch: a push of one row to {dataset}, s", median(seconds))
    server.succeeded(server.api("POST", "/plans/all/runs?wait=true"))
    for join in JOINS:
        times.ask_liveset("swap", server.port, join)


def _report(card: Scorecard, times: Times, *, has_starts: bool) -> None:
    names = [join.name for join in JOINS]
    pushes = [f"push to {dataset}" for dataset in PUSHED]
    occasions = ["warm", "duckdb, warm", "swap", *pushes]
    occasions += ["start", "duckdb, start"] if has_starts else []
    rows: list[dict[str, Cell]] = []
    for name in names:
        row: dict[str, Cell] = {"query": name}
        rows.append(row | {f"{occasion}, ms": times.ms(occasion, name) for occasion in occasions})
    card.tables["TPC-H, as related datasets"] = rows

    def ratios(occasions: Sequence[str], against: str) -> dict[str, float]:
        return {
            name: max(times.ms(occasion, name) for occasion in occasions) / times.ms(against, name)
            for name in names
        }

    speeds = ratios(["duckdb, warm"], "warm")
    slowest = min(speeds, key=speeds.__getitem__)
    for work, least, speed in (
        (f"TPC-H warm, the worst query ({slowest})", LEAST_SPEED, speeds[slowest]),
        ("TPC-H warm, geometric mean", LEAST_MEAN_SPEED, geometric_mean(speeds.values())),
    ):
        card.targets.append(Verdict(work, "at least", least, "times faster", speed, None, "duckdb"))
    for work, most, measured, against in (
        ("after a swap", MOST_AFTER_SWAP, ratios(["swap"], "duckdb, warm"), "duckdb, warm"),
        ("after a push", MOST_AFTER_PUSH, ratios(pushes, "warm"), "itself, warm"),
    ):
        worst = max(measured, key=measured.__getitem__)
        described = f"TPC-H {work}, the worst query ({worst})"
        card.targets.append(
            Verdict(described, "at most", most, "times", measured[worst], None, against)
        )
