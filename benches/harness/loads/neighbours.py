"""A one-row push in a home of many datasets, against one in a home of two."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median

from harness.errors import expect
from harness.folders import scratch
from harness.home import LivesetServer, serve_home, write_home
from harness.suite import Scorecard
from harness.timing import seconds_of

MANY = 300
COLUMNS = 20
RUNS = 5
PUSHES = 40


def _push(liveset: LivesetServer, dataset: str, key: int) -> None:
    row = {"id": key} | {f"column_{number}": f"value {key}" for number in range(COLUMNS)}
    path = f"/datasets/{dataset}/rows?operation=upsert&wait=true"
    liveset.succeeded(liveset.api("POST", path, [row]))


@contextmanager
def _home_with(neighbours: int) -> Iterator[LivesetServer]:
    """Every dataset has its live generation and two kept ones, each with a backup."""
    datasets = ["pushed", *(f"neighbour_{number}" for number in range(neighbours))]
    with scratch("neighbours") as home:
        write_home(home, {key: {"key": "id"} for key in datasets}, {})
        with serve_home(home) as liveset:
            for dataset in datasets:
                for key in range(3):
                    _push(liveset, dataset, key)
            yield liveset


def _median_push(liveset: LivesetServer, keys: range) -> float:
    seconds = [seconds_of(partial(_push, liveset, "pushed", key)) for key in keys]
    expect("rows", liveset.query("pushed", {"limit": 0})["total"], keys.stop)
    return median(seconds)


def measure(card: Scorecard) -> None:
    with _home_with(1) as few, _home_with(MANY) as many:
        beside_one, beside_many = [], []
        for first in range(3, 3 + RUNS * PUSHES, PUSHES):
            beside_one.append(_median_push(few, range(first, first + PUSHES)))
            beside_many.append(_median_push(many, range(first, first + PUSHES)))
    base = card.record("one-row push beside 1 dataset, ms", median(beside_one) * 1000)
    crowded = card.record(f"one-row push beside {MANY} datasets, ms", median(beside_many) * 1000)
    card.at_most_times(crowded, 1.5, base)
