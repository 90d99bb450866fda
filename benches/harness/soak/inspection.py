"""Checks on a server that has no job under way, and on the log of one that has ended."""

import re
from itertools import zip_longest
from pathlib import Path

from harness.errors import WrongAnswerError, expect
from harness.home import LivesetServer
from harness.soak.source import PUSHED_IDS, Order
from harness.soak.state import State

MOST_GENERATIONS = 4
"""The live one, the two of `keep`, and the one before the latest full load."""
OWN_FILES = {".lock", ".jobs", "catalog.sqlite", "catalog.sqlite-shm", "catalog.sqlite-wal"}
TROUBLE = re.compile(r".*(ERROR|panicked|damaged|could not tidy|nothing accounts|was behind).*")


def check_rows(liveset: LivesetServer, state: State) -> None:
    query = {"select": [*Order._fields, "customers.tier"], "limit": PUSHED_IDS.stop}
    rows = liveset.query("orders", query)["rows"]
    orders = sorted(state.orders.values())
    expected = (o._asdict() | {"customers.tier": state.tiers[o.customer_id]} for o in orders)
    for row, expected_row in zip_longest(rows, expected):
        expect("order", row, expected_row)


def _names(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir()} if folder.exists() else set()


def _check_publications(folder: Path, datasets: int) -> None:
    """A job that was killed twice may leave files for the next publication, which removes them."""
    names = _names(folder) - {"records"}
    newest = max(int(name.removesuffix(".json")) for name in names if name.endswith(".json"))

    def settled(files: set[str]) -> set[str]:
        return {name for name in files if not name.startswith(f"{newest + 1}.")}

    expect("publications", settled(names), {f"{newest}.json"})
    # One more record holds the files of the config.
    expect("records", len(settled(_names(folder / "records"))), datasets + 1)


def check_no_leftovers(liveset: LivesetServer) -> None:
    """Each listed generation has its index and its backup, and there is nothing else."""
    listed = set()
    datasets = liveset.api("GET", "/datasets")["datasets"]
    for dataset in datasets:
        names = [generation["name"] for generation in dataset["generations"]]
        if len(names) > MOST_GENERATIONS:
            raise WrongAnswerError(f"more generations than `keep` allows: {names}")
        listed.update(names)
    expect("indexes/", _names(liveset.home / "indexes") - OWN_FILES, listed)
    expect("staging/", _names(liveset.home / "staging"), listed | {"publications"})
    _check_publications(liveset.home / "staging" / "publications", len(datasets))
    for name in _names(liveset.home / "indexes" / ".jobs"):
        job = name.partition(".")[0]
        if not (job.isdigit() and liveset.api("GET", f"/jobs/{job}")["resumable"]):
            raise WrongAnswerError(f"indexes/.jobs/{name} belongs to no job that can resume")


def check_log(log: Path) -> None:
    """Liveset mends a damaged index or backup as it starts, which no answer would show."""
    if trouble := TROUBLE.search(log.read_text(errors="replace")):
        raise WrongAnswerError(f"{log} has: {trouble[0]}")
