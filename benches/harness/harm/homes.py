"""Homes with a past, and the rows that each must go on serving."""

import random
import signal
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum
from os import kill
from pathlib import Path

from harness.client import Json
from harness.errors import expect
from harness.home import LivesetServer, binary, serve_home, write_home
from harness.process import run

PUSHES = 6
HELD, QUEUED, UNBACKED = "parts", "inbox", "notes"
"""The datasets with a held job, with a queued upload, and with no backups."""
DATASETS = ("customers", "orders", HELD, QUEUED, UNBACKED)

Rows = list[Json]


class Ending(Enum):
    STOPPED = "stopped"
    KILLED = "killed"
    QUEUED = "stopped, and a command queued an upload"


@dataclass
class Original:
    """A home that no process has open. Each harm is done to a copy of it."""

    folder: Path
    has_backups: bool
    earlier: list[Path] = field(default_factory=list)
    """Copies of it, one from after each job."""
    rows: dict[str, Rows] = field(default_factory=dict)
    orders_before: Rows = field(default_factory=list)
    """What a rollback of the orders gives."""
    held_job: int = 0
    held_rows: Rows = field(default_factory=list)
    queued_job: int | None = None
    queued_rows: Rows = field(default_factory=list)


def copy_home(home: Path, to: Path) -> None:
    """With its hard links."""
    run(["cp", "-a", f"{home}/.", to])


def rows_query(dataset: str, generation: str | None = None) -> Json:
    """Every cell, with the dimension's closed versions and the facts' lookups."""
    query: dict[str, Json] = {"limit": 10_000, "sort": ["id"]}
    if dataset == "customers":
        select = ["id", "sk", "city", "_valid_from", "_current"]
        query |= {"versions": "all", "sort": ["sk"], "select": select}
    if dataset == "orders":
        query["select"] = ["id", "amount", "customers.city"]
    return query | ({"generation": generation} if generation else {})


def _sql(home: Path, script: str) -> None:
    with closing(sqlite3.connect(home / "erp.sqlite")) as database:
        database.executescript(script)


def _write(home: Path, has_backups: bool) -> None:
    _sql(
        home,
        """CREATE TABLE customers (id INTEGER, city TEXT, changed DATETIME);
        INSERT INTO customers VALUES (1, 'Aarhus', '2020-01-01'), (2, 'Bergen', '2020-01-01');
        CREATE TABLE parts (id INTEGER, amount INTEGER); INSERT INTO parts VALUES (1, 1)""",
    )
    datasets: dict[str, dict[str, Json]] = {
        "customers": {
            "source": {"connection": "erp", "table": "customers"},
            "dimension": {"surrogate_key": "sk", "history": ["city"], "effective": "changed"},
        },
        "orders": {"lookups": [{"dataset": "customers", "on": {"customer": "id"}}]},
        HELD: {"source": {"connection": "erp", "table": "parts"}},
        QUEUED: {"keep": PUSHES},
        UNBACKED: {},
    }
    for key, definition in datasets.items():
        definition |= {"key": "id", "online": has_backups and key != UNBACKED}
    write_home(home, datasets, {"erp": "sqlite:erp.sqlite"})


def build(folder: Path, draw: random.Random, ending: Ending, has_backups: bool) -> Original:
    original = Original(folder / "home", has_backups)
    home = original.folder
    home.mkdir(parents=True)
    _write(home, has_backups)
    with serve_home(home) as liveset:
        _run_jobs(liveset, original, draw)
        if ending == Ending.KILLED:
            kill(liveset.process.pid, signal.SIGKILL)
    if ending == Ending.QUEUED:
        (home / "queued.csv").write_text("id,amount\n900,1234.56\n")
        upload = ["--file", str(home / "queued.csv"), "--operation", "upsert", "--no-wait"]
        run([binary(), "--home", home, "load", QUEUED, *upload])
        original.queued_job = len(original.earlier) + 3
        original.queued_rows = [*original.rows[QUEUED], {"id": 900, "amount": _amount(123_456)}]
    return original


def _amount(cents: int) -> Decimal:
    return Decimal(cents).scaleb(-2)


def _run_jobs(liveset: LivesetServer, original: Original, draw: random.Random) -> None:
    """Each adds a copy to `original.earlier`. The two first loads are before them."""
    home = original.folder

    def ended(job: Json) -> Json:
        original.earlier.append(home.with_name(f"after-{job['id']}"))
        copy_home(home, original.earlier[-1])
        return job

    def rows(dataset: str, generation: str | None = None) -> Rows:
        return list(liveset.query(dataset, rows_query(dataset, generation))["rows"])

    amounts: dict[str, list[Json]] = {"orders": [], QUEUED: [], UNBACKED: []}
    for number in range(1, PUSHES + 1):
        if number % 2 == 0:
            move = f"city = 'City {number}', changed = '2021-0{number}-01'"
            _sql(home, f"UPDATE customers SET {move} WHERE id = {draw.randint(1, 2)}")
            ended(liveset.load("customers"))
        for dataset, pushed in amounts.items():
            if dataset == "orders" and pushed:
                original.orders_before = rows("orders")
            pushed.append(_amount(draw.randrange(10_000) * 10 + 1))
            row = {"id": number, "amount": float(pushed[-1])}
            row |= {"customer": draw.randint(1, 2)} if dataset == "orders" else {}
            path = f"/datasets/{dataset}/rows?operation=upsert&wait=true"
            ended(liveset.succeeded(liveset.api("POST", path, [row])))
        if number == PUSHES // 2:
            _sql(home, "INSERT INTO parts VALUES (2, 2)")
            held = ended(liveset.api("POST", f"/datasets/{HELD}/loads?wait=true", {"hold": True}))
            original.held_job = held["id"]
            original.held_rows = rows(HELD, held["generation"])

    original.rows = {dataset: rows(dataset) for dataset in DATASETS}
    for dataset, pushed in amounts.items():
        expect(f"amounts of {dataset}", [row["amount"] for row in original.rows[dataset]], pushed)
    expect("versions", len(original.rows["customers"]), 2 + PUSHES // 2)
    expect("held rows", [len(original.rows[HELD]), len(original.held_rows)], [1, 2])
