"""Liveset, through its command line, config files and HTTP API."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from harness.client import Json, encode
from harness.data import Table
from harness.errors import BenchError, expect
from harness.folders import disk_usage
from harness.home import API, LivesetServer, binary, serve_home, write_home
from harness.page import FACET_LIMIT, FACETS, MEASURES, SORT, TOP, Page, PageAnswer, Statistics
from harness.process import run
from harness.systems.base import AnalyticSystem
from harness.tpch import Aggregation, Rows


def page_filter(page: Page) -> Json:
    return {"origin": page.origin, "month": {"gte": page.first_month, "lte": page.last_month}}


def page_query(page: Page) -> dict[str, Json]:
    query = {
        "filter": page_filter(page),
        "facets": [{"attribute": name, "limit": FACET_LIMIT} for name in FACETS],
        "metrics": [f"{fn}({name})" for name in MEASURES for fn in ("count", "sum", "avg")],
        "sort": [f"-{SORT}"],
        "limit": TOP,
    }
    return query | ({"search": page.word} if page.word else {})


class Liveset(AnalyticSystem):
    name = "liveset"
    notes = (
        "Default settings, with the result cache off. A load checks the key, indexes every string"
        " column for search, runs the checks, makes a verified backup and swaps. Every column can"
        " be filtered and sorted on. Disk leaves out the backup."
    )

    liveset: LivesetServer

    def __init__(
        self,
        table: Table,
        *,
        cache: bool = False,
        database: str | None = None,
        definition: Mapping[str, Json] | None = None,
        engine: Mapping[str, Json] | None = None,
        program: Path | None = None,
        server: Mapping[str, Json] | None = None,
    ) -> None:
        """With `database`, a URL, the rows come from its table of the same name.

        `definition` adds to the dataset's definition, or replaces parts of it.
        `engine` is the settings of a cluster that keeps the dataset.
        `program` is run in place of the one that is measured.
        `server` is the settings under `[server]`.
        """
        super().__init__(table)
        self._cache = cache
        self._program = program
        self._settings = server
        self._database = database
        self._definition = dict(definition or {})
        self._engines = {"cluster": engine} if engine else {}
        self._dataset = f"/datasets/{table.name}"

    def start(self, stack: ExitStack, folder: Path) -> None:
        table = self.table
        definition: dict[str, Json] = {"key": table.key, "cache": self._cache}
        if self._database is None:
            connections = {}
            definition |= {"source": {"file": table.path}, "attributes": table.columns}
        else:
            connections = {"source": self._database}
            definition |= {"source": {"connection": "source", "table": table.name}}
        if self._engines:
            definition["engine"] = "cluster"
        datasets = {table.name: definition | self._definition}
        write_home(folder, datasets, connections, self._settings, self._engines)
        self.liveset = stack.enter_context(serve_home(folder, self.port, self._program))
        self.server = self.liveset.process
        self._generation = self.liveset.api("GET", self._dataset)["generation"]

    def reload(self) -> None:
        job = self.liveset.load(self.table.name)
        expect("rows read", job["rows"]["read"], self.table.rows)
        expect("the load's mode", job["mode"], "online")
        if job["generation"] in (None, self._generation):
            raise BenchError(f"job {job['id']} made no new generation")
        self._generation = job["generation"]

    def version(self) -> str:
        return run([binary(), "--version"]).strip().removeprefix("liveset ")

    def row_count(self) -> int:
        return int(self.liveset.query(self.table.name, {"limit": 0})["total"])

    def disk_bytes(self) -> int:
        return disk_usage(self.liveset.home / "indexes" / self._generation)

    def _query(self, query: Json) -> bytes:
        return encode("POST", f"{API}{self._dataset}/query", query)

    def _check_uncached(self, body: Json) -> None:
        if not self._cache:
            expect("cached, with the cache off", body["cached"], False)

    def page_request(self, page: Page) -> bytes:
        return self._query(page_query(page))

    def page_answer(self, body: Json) -> PageAnswer:
        self._check_uncached(body)
        return PageAnswer(
            total=body["total"],
            facets={
                name: {str(entry["value"]): entry["count"] for entry in facet["values"]}
                for name, facet in body["facets"].items()
            },
            statistics={
                name: Statistics(
                    *(body["metrics"][f"{fn}({name})"] for fn in ("count", "sum", "avg"))
                )
                for name in MEASURES
            },
            rows=body["rows"],
        )

    def aggregation_request(self, query: Aggregation) -> bytes:
        request: dict[str, Json] = {"limit": 0}
        if query.filter:
            request["filter"] = query.filter
        if not query.by:
            return self._query(request | {"metrics": query.metrics})
        group: dict[str, Json] = {"by": query.by, "metrics": query.metrics}
        if query.top:
            group |= {"sort": [f"-{query.metrics[0]}", *query.by], "limit": query.top}
        return self._query(request | {"groups": {query.name: group}})

    def aggregation_answer(self, query: Aggregation, body: Json) -> Rows:
        self._check_uncached(body)
        rows = body["groups"][query.name]["rows"] if query.by else [body["metrics"]]
        return [[row[name] for name in query.by + query.metrics] for row in rows]
