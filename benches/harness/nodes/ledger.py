"""What clients write to several nodes, and what every answer must then show.

Each push adds two rows that cancel out. A plan loads two tables that hold the same version.
"""

import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from threading import Lock

from harness.client import Json
from harness.errors import WrongAnswerError, expect
from harness.home import write_config
from harness.nodes.node import Answer, ask

TABLES = ("heads", "lines")
PUSHES = {"attribute": "push", "limit": 1_000_000}
QUERIES = [
    {"dataset": "entries", "limit": 0, "metrics": ["sum(amount)"], "facets": [PUSHES]},
    *({"dataset": table, "select": ["version"]} for table in TABLES),
]


@dataclass(frozen=True)
class Shown:
    pushes: frozenset[int]
    version: int


@dataclass
class Ledger:
    database: Path
    succeeded: dict[int, int] = field(default_factory=dict)
    """For each push that a node reported as succeeded, a publication that has it."""
    failed: set[int] = field(default_factory=set)
    """The pushes that a node reported to have changed nothing."""
    versions: dict[int, int] = field(default_factory=dict)
    """As `succeeded`, for the plan's runs."""
    jobs: set[int] = field(default_factory=set)
    answers: int = 0
    _shown: dict[int, int] = field(default_factory=dict)
    _numbers: "count[int]" = field(default_factory=lambda: count(1))
    _lock: Lock = field(default_factory=Lock)

    def _sql(self, script: str) -> None:
        with closing(sqlite3.connect(self.database, timeout=60)) as connection:
            connection.executescript(script)

    def define_in(self, home: Path) -> None:
        self._sql("PRAGMA journal_mode = WAL")
        for table in TABLES:
            self._sql(f"CREATE TABLE {table} AS SELECT 1 AS id, 0 AS version")
            source = {"connection": "source", "table": table}
            write_config(home, f"datasets/{table}", {"key": "id", "keep": 1, "source": source})
        write_config(home, "plans/both", {"steps": [{"dataset": table} for table in TABLES]})
        (home / "entries.csv").write_text("id,push,amount\n0,0,1\n1,0,-1\n")
        entries = {"key": "id", "keep": 1, "source": {"file": "entries.csv"}}
        write_config(home, "datasets/entries", entries)

    def write(self, port: int) -> bool:
        """Whether the node reported a success."""
        number = next(self._numbers)
        is_push = number % 4 != 0
        if is_push:
            rows = [
                {"id": 2 * number + side, "push": number, "amount": amount}
                for side, amount in enumerate([number, -number])
            ]
            answer = ask(port, "POST", "/datasets/entries/rows?operation=upsert&wait=true", rows)
        else:
            updates = (f"UPDATE {table} SET version = max(version, {number});" for table in TABLES)
            self._sql(f"BEGIN IMMEDIATE; {' '.join(updates)} COMMIT")
            answer = ask(port, "POST", "/plans/both/runs?wait=true", {})
        state = answer.body.get("state") if answer.status == 200 else None
        with self._lock:
            if state == "succeeded":
                expect(
                    f"job {answer.body['id']} succeeded twice",
                    answer.body["id"] in self.jobs,
                    False,
                )
                self.jobs.add(answer.body["id"])
                (self.succeeded if is_push else self.versions)[number] = answer.publication
            elif (
                is_push and state == "failed" and answer.body["error"]["code"] != "outcome_unknown"
            ):
                self.failed.add(number)
        return state == "succeeded"

    def read(self, port: int, after: int = 0) -> Answer:
        """Checks the answer, unless it is a refusal."""
        answer = ask(port, "POST", "/query", {"queries": QUERIES}, after)
        if answer.status == 200:
            if answer.publication < after:
                raise WrongAnswerError(f"asked for {after} or later, and got {answer.publication}")
            self._check(_shown_by(answer.body["results"]), answer.publication)
        return answer

    def _check(self, shown: Shown, publication: int) -> None:
        with self._lock:
            self.answers += 1
            known = self._shown.setdefault(publication, hash(shown))
            expect(f"the data of publication {publication} on another node", hash(shown), known)
            due = {push for push, since in self.succeeded.items() if since <= publication}
            expect(f"succeeded pushes that {publication} lacks", due - shown.pushes, set())
            expect(f"failed pushes that {publication} has", self.failed & shown.pushes, set())
            lost = [
                one
                for one, since in self.versions.items()
                if since <= publication and one > shown.version
            ]
            expect(f"succeeded plans that {publication} lacks", lost, [])


def _shown_by(results: Json) -> Shown:
    entries, heads, lines = results
    counts = {one["value"]: one["count"] for one in entries["facets"]["push"]["values"]}
    expect("the sum of the entries", entries["metrics"]["sum(amount)"], 0)
    expect("the rows of each push", set(counts.values()), {2})
    expect("the version of the lines", lines["rows"], heads["rows"])
    return Shown(frozenset(counts), heads["rows"][0]["version"])
