"""DuckDB: a database file for each load, and a view that names the live one."""

import sys
from contextlib import ExitStack
from pathlib import Path

from harness.client import Json, encode
from harness.data import SQL_TYPES, Table
from harness.page import FACETS, MEASURES, SEARCHED, SORT, TOP, Page, PageAnswer, Statistics
from harness.process import answers, serve
from harness.systems.base import AnalyticSystem
from harness.tpch import Aggregation, Rows

SERVER = Path(__file__).with_name("duckdb_server.py")
OPERATORS = {"lt": "<", "lte": "<=", "gte": ">="}


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def read_csv(table: Table) -> str:
    types = ", ".join(f"'{name}': '{SQL_TYPES[kind]}'" for name, kind in table.columns.items())
    options = f"header = true, auto_detect = false, columns = {{{types}}}"
    return f"read_csv({literal(table.path)}, {options})"


class DuckDb(AnalyticSystem):
    name = "duckdb"
    notes = (
        "Default settings, behind a minimal Python HTTP server. A load writes a new database file"
        " and repoints a view. The page is two statements in one request. Less work: no key (its"
        " guide advises against constraints in bulk loads), no text index (a search scans for a"
        " prefix of whole values), no checks and no backup."
    )

    def start(self, stack: ExitStack, folder: Path) -> None:
        self._folder, self._loads = folder, 0
        # -P keeps the script's folder, where this file would hide the real package, off the path.
        command = [sys.executable, "-P", str(SERVER), str(self.port)]
        self.server = stack.enter_context(
            serve(self.name, command, cwd=folder, ready=answers(self.port, "/"))
        )
        self.reload()

    def _sql(self, *statements: str) -> Json:
        return self.call("POST", "/", statements)

    def _file(self, load: int) -> Path:
        return self._folder / f"load{load}.duckdb"

    def reload(self) -> None:
        self._loads += 1
        table, new, oldest = self.table, self._loads, self._loads - 2
        if oldest > 0:
            self._sql(f"DETACH load{oldest}")
            self._file(oldest).unlink()
        self._sql(
            f"ATTACH {literal(self._file(new))} AS load{new} (STORAGE_VERSION 'latest')",
            f"CREATE TABLE load{new}.data AS FROM {read_csv(table)}",
            f"CHECKPOINT load{new}",
            f"CREATE OR REPLACE VIEW {table.name} AS FROM load{new}.data",
        )

    def version(self) -> str:
        return str(self._sql("SELECT version()")[0][0][0]).removeprefix("v")

    def row_count(self) -> int:
        return int(self._sql(f"SELECT count(*) FROM {self.table.name}")[0][0][0])

    def disk_bytes(self) -> int:
        return self._file(self._loads).stat().st_blocks * 512

    def page_request(self, page: Page) -> bytes:
        source = (
            f"FROM {self.table.name} WHERE origin = {literal(page.origin)}"
            f" AND month BETWEEN {page.first_month} AND {page.last_month}"
        )
        if page.word:
            tests = (f"starts_with(lower({name}), {literal(page.word)})" for name in SEARCHED)
            source += f" AND ({' OR '.join(tests)})"
        facets = ", ".join(f"histogram({name})" for name in FACETS)
        measures = ", ".join(f"count({name}), sum({name}), avg({name})" for name in MEASURES)
        statements = [
            f"SELECT count(*), {facets}, {measures} {source}",
            f"SELECT * {source} ORDER BY {SORT} DESC NULLS LAST LIMIT {TOP}",
        ]
        return encode("POST", "/", statements)

    def page_answer(self, body: Json) -> PageAnswer:
        [[total, *figures]], rows = body
        facets, measures = figures[: len(FACETS)], figures[len(FACETS) :]
        return PageAnswer(
            total=total,
            facets=dict(zip(FACETS, facets, strict=True)),
            statistics={
                name: Statistics(*measures[3 * position : 3 * position + 3])
                for position, name in enumerate(MEASURES)
            },
            rows=[dict(zip(self.table.columns, row, strict=True)) for row in rows],
        )

    def aggregation_request(self, query: Aggregation) -> bytes:
        metrics = ["count(*)" if metric == "count" else metric for metric in query.metrics]
        sql = f"SELECT {', '.join([*query.by, *metrics])} FROM {self.table.name}"
        if tests := [
            f"{name} {OPERATORS[operator]} {literal(bound)}"
            for name, bounds in query.filter.items()
            for operator, bound in bounds.items()
        ]:
            sql += f" WHERE {' AND '.join(tests)}"
        by = ", ".join(query.by)
        if query.top:
            sql += f" GROUP BY {by} ORDER BY {metrics[0]} DESC, {by} LIMIT {query.top}"
        elif by:
            sql += f" GROUP BY {by} ORDER BY {by}"
        return encode("POST", "/", [sql])

    def aggregation_answer(self, query: Aggregation, body: Json) -> Rows:
        return list(body[0])
