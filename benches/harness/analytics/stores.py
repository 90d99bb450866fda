"""The three systems. Each keeps one table on disk, and can be started on it again and again."""

import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import ClassVar

from harness.analytics import sql
from harness.analytics.question import Question, split_call
from harness.client import Connection, Json, Reply, call, encode
from harness.data import Kind, Table
from harness.errors import expect
from harness.home import API, binary, serve_home, write_home
from harness.process import answers, free_port, run, serve
from harness.systems import duckdb
from harness.systems.duckdb import literal
from harness.tpch import Rows


class Store(ABC):
    name: ClassVar[str]
    notes: ClassVar[str]

    def __init__(self, table: Table, folder: Path) -> None:
        self.table = table
        self.folder = folder

    @abstractmethod
    def load(self) -> str:
        """Stores the table and leaves no process running. Returns the system's version."""

    @abstractmethod
    def started(self) -> AbstractContextManager[int]:
        """A new process that has read no rows yet, for the length of the block. Gives its port."""

    @abstractmethod
    def request(self, question: Question) -> bytes: ...

    @abstractmethod
    def answer(self, question: Question, reply: Reply) -> Rows:
        """Rows of the question's columns."""


class Liveset(Store):
    name = "liveset"
    notes = (
        "Default settings, with the result cache off. More work: each answer also counts the"
        " matching rows, and the groups before the limit."
    )

    _generation: str | None = None
    """That of `load`. A caller that loads the table itself has none."""

    def load(self) -> str:
        table = self.table
        source = {"source": {"file": table.path}, "attributes": table.columns}
        write_home(self.folder, {table.name: {"key": table.key, "cache": False} | source}, {})
        with serve_home(self.folder) as server:
            answer = server.query(table.name, {"limit": 0})
        expect("rows loaded", answer["total"], table.rows)
        self._generation = answer["generation"]
        return run([binary(), "--version"]).strip().removeprefix("liveset ")

    @contextmanager
    def started(self) -> Iterator[int]:
        with serve_home(self.folder) as server:
            yield server.port

    def request(self, question: Question) -> bytes:
        metrics: list[Json] = list(question.metrics)
        if question.per:
            for position, metric in enumerate(question.metrics):
                fn, attribute = split_call(metric)
                long_form = {"fn": fn, "attribute": attribute, "per": question.per, "as": metric}
                metrics[position] = long_form

        query: dict[str, Json] = {"filter": question.filter, "limit": 0}
        if question.select:
            # Liveset breaks ties between rows by key without being asked to.
            query |= {"select": question.select, "limit": question.limit}
            if question.sort:
                query["sort"] = question.sort
        elif question.by:
            group = {
                "by": question.by,
                "metrics": metrics,
                "having": question.having,
                "sort": question.order(self.table),
                "limit": question.limit,
            }
            query["groups"] = {question.name: group}
        else:
            query["metrics"] = metrics
        return encode("POST", f"{API}/datasets/{self.table.name}/query", query)

    def answer(self, question: Question, reply: Reply) -> Rows:
        body = reply.json()
        expect("cached, with the cache off", body["cached"], False)
        if self._generation is not None:
            expect("generation", body["generation"], self._generation)
        if question.select:
            rows = body["rows"]
        elif question.by:
            rows = body["groups"][question.name]["rows"]
        else:
            rows = [body["metrics"]]
        return [[row[column] for column in question.columns] for row in rows]


class DuckDb(Store):
    name = "duckdb"
    notes = (
        "Default settings, on a database file with no key or index, behind a minimal Python HTTP"
        " server. It has no result cache."
    )

    def __init__(self, table: Table, folder: Path, settings: Sequence[str] = ()) -> None:
        """`settings` are statements that each new process runs first."""
        super().__init__(table, folder)
        self._settings = settings

    def load(self) -> str:
        table = self.table
        with self.started() as port:
            statements = [
                f"CREATE TABLE stored.{table.name} AS FROM {duckdb.read_csv(table)}",
                "CHECKPOINT stored",
                f"SELECT count(*), version() FROM stored.{table.name}",
            ]
            [[rows, version]] = call(port, "POST", "/", statements)[-1]
        expect("rows loaded", rows, table.rows)
        return str(version).removeprefix("v")

    @contextmanager
    def started(self) -> Iterator[int]:
        port = free_port()
        command = [sys.executable, "-P", str(duckdb.SERVER), str(port)]
        with serve(self.name, command, cwd=self.folder, ready=answers(port, "/")):
            statements = [
                *self._settings,
                "ATTACH 'stored.duckdb' AS stored (STORAGE_VERSION 'latest')",
                # Keeps the Python modules that these types need out of the first question's time.
                "SELECT 1.5, DATE '2000-01-01'",
            ]
            call(port, "POST", "/", statements)
            yield port

    def request(self, question: Question) -> bytes:
        statement = sql.statement(question, self.table, sql.DUCKDB)
        return encode("POST", "/", [statement])

    def answer(self, question: Question, reply: Reply) -> Rows:
        return list(reply.json()[0])


class ClickHouse(Store):
    name = "clickhouse"
    notes = (
        "`chdb` behind a minimal Python HTTP server, on a MergeTree table merged into one part."
        " Lineitem is sorted by its key, and groupby by `s100k`. Strings of up to 100 values are"
        " `LowCardinality`. The query cache and the query condition cache are off."
    )

    SERVER = Path(__file__).with_name("clickhouse_server.py")
    TYPES: Mapping[Kind, str] = {
        "integer": "Int32",
        "decimal(2)": "Decimal(15, 2)",
        "float": "Float64",
        "string": "String",
        "date": "Date",
    }
    LOW_CARDINALITY = frozenset(
        ("l_returnflag", "l_linestatus", "l_shipinstruct", "l_shipmode", "s100a", "s100b")
    )
    SORT_KEYS: Mapping[str, str] = {
        "lineitem": "l_orderkey, l_linenumber",
        "groupby": "s100k, id",
    }
    SETTINGS = (
        "use_query_cache = 0",
        "use_query_condition_cache = 0",
        "precise_float_parsing = 1",
        # By default a statement is compiled on its fourth run, which would be a timed one.
        "min_count_to_compile_expression = 0",
        "min_count_to_compile_aggregate_expression = 0",
        "min_count_to_compile_sort_description = 0",
    )

    def load(self) -> str:
        table = self.table
        columns = ", ".join(f"{column} {self._type(column)}" for column in table.columns)
        source = f"file({literal(table.path)}, CSVWithNames, {literal(columns)})"
        name = f"stored.{table.name}"
        sort_key = self.SORT_KEYS[table.name]
        # Without the setting, the parts that were merged are removed while questions run.
        engine = f"MergeTree ORDER BY ({sort_key}) SETTINGS old_parts_lifetime = 0"
        with self.started() as port:
            self._execute(port, "CREATE DATABASE stored")
            self._execute(port, f"CREATE TABLE {name} ({columns}) ENGINE = {engine}")
            self._execute(port, f"INSERT INTO {name} SELECT * FROM {source}")
            self._execute(port, f"OPTIMIZE TABLE {name} FINAL")
            [[rows, version]] = self._execute(port, f"SELECT count(), version() FROM {name}")
        expect("rows loaded", rows, table.rows)
        return str(version)

    @contextmanager
    def started(self) -> Iterator[int]:
        port = free_port()
        command = [sys.executable, "-P", str(self.SERVER), str(port), str(self.folder)]
        with serve(self.name, command, cwd=self.folder, ready=answers(port, "/")):
            self._execute(port, f"SET {', '.join(self.SETTINGS)}")
            yield port

    def request(self, question: Question) -> bytes:
        return self._request(sql.statement(question, self.table, sql.CLICKHOUSE))

    def answer(self, question: Question, reply: Reply) -> Rows:
        return self._rows(reply)

    def _type(self, column: str) -> str:
        plain = self.TYPES[self.table.columns[column]]
        return f"LowCardinality({plain})" if column in self.LOW_CARDINALITY else plain

    def _execute(self, port: int, statement: str) -> Rows:
        with Connection(port) as connection:
            return self._rows(connection.send(self._request(statement)))

    @staticmethod
    def _request(statement: str) -> bytes:
        return encode("POST", "/", statement.encode(), "text/plain")

    @staticmethod
    def _rows(reply: Reply) -> Rows:
        return [json.loads(line, parse_float=Decimal) for line in reply.content().splitlines()]
