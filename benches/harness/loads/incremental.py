"""Small changes to a large PostgreSQL table, loaded one after another."""

import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from harness.data import flights
from harness.errors import expect
from harness.loads.checks import check_counts
from harness.page_reference import page_reference
from harness.postgres import Postgres, postgres
from harness.suite import Figure, Scorecard
from harness.systems.liveset import Liveset
from harness.timing import Dashboard, seconds_of, timed

CHANGED = 1_000
FULL_LOADS = 3
COMPARED_LOADS = 21
"""The two sizes are compared by the median of this many loads, straight after a full one."""
RUNS = 5
DEFINITION = {"incremental": {"changed": ["updated_at"]}}
SEED = 1
START = "timestamptz '2020-01-01 00:00Z'"
"""Old rows are stamped a second apart up to this time. Each round of changes fills the next hour,
so that the default `overlap` covers a part of one round, however quickly the rounds are run."""


class ChangingFlights:
    """A table with a `revision` and an `updated_at`, and the dataset that follows it."""

    def __init__(self, database: Postgres, system: Liveset) -> None:
        self.database = database
        self.system = system
        self._draw = random.Random(SEED)
        self._revision = 0
        self._revisions: dict[int, int] = {}
        self.rows_read: list[int] = []

    def change_and_load(self) -> float:
        """Changes rows from all over the table, and returns the seconds until they are live."""
        return self.load(self.system, self.change())

    def change(self) -> list[int]:
        """Returns the keys of the rows that it changed."""
        self._revision += 1
        keys = self._draw.sample(range(1, self.system.table.rows + 1), CHANGED)
        self._revisions |= dict.fromkeys(keys, self._revision)
        hours = f"{self._revision - 1} + place::float / {CHANGED}"
        self.database.sql(
            f"UPDATE flights SET revision = {self._revision},"
            f" updated_at = {START} + ({hours}) * interval '1 hour'"
            f" FROM unnest(ARRAY{keys}) WITH ORDINALITY AS changed(key, place) WHERE id = key"
        )
        return keys

    def load(self, system: Liveset, keys: list[int]) -> float:
        liveset = system.liveset
        job, seconds = timed(lambda: liveset.load("flights", {"type": "incremental"}))
        check_counts(job, updated=CHANGED)
        self.rows_read.append(job["rows"]["read"])
        query = {"filter": {"revision": self._revision}, "select": ["id"], "limit": 2 * CHANGED}
        live = [row["id"] for row in liveset.query("flights", query)["rows"]]
        expect(f"rows of revision {self._revision}", live, sorted(keys))
        return seconds

    def check_revisions(self) -> None:
        """No later load, and no compaction, has undone an earlier change."""
        self.system.check_row_count()
        keys = defaultdict(list)
        for key, revision in self._revisions.items():
            keys[revision].append(key)
        group = {"by": ["revision"], "metrics": ["count", "sum(id)"], "limit": self._revision}
        query = {"filter": {"revision": {"gt": 0}}, "groups": {"changed": group}, "limit": 0}
        expect(
            "rows by revision",
            self.system.liveset.query("flights", query)["groups"]["changed"]["rows"],
            [{"revision": n, "count": len(keys[n]), "sum(id)": sum(keys[n])} for n in sorted(keys)],
        )

    def page_ms(self) -> float:
        dashboard = Dashboard(self.system, page_reference().pages)
        dashboard.warm_up()
        return median(dashboard.latencies())


@contextmanager
def _changing_flights(rows: int) -> Iterator[ChangingFlights]:
    table = flights(rows)
    with postgres("autovacuum=off", "max_wal_size=4GB") as database:
        database.create(table)
        database.sql(
            "ALTER TABLE flights ADD revision integer NOT NULL DEFAULT 0",
            "ALTER TABLE flights ADD updated_at timestamptz",
            "ALTER TABLE flights ALTER updated_at TYPE timestamptz"
            f" USING {START} - ({rows} - id) * interval '1 second'",
            "CREATE INDEX ON flights (updated_at)",
            "VACUUM (FREEZE, ANALYZE) flights",
            "CHECKPOINT",
        )
        with Liveset(table, database=database.url, definition=DEFINITION).running() as system:
            changing = ChangingFlights(database, system)
            # A swap warms the columns that are in use, and that belongs in a load's time.
            changing.page_ms()
            yield changing


def measure(card: Scorecard, rows: int, loads: int) -> None:
    def first_loads(rows: int, seconds: list[float]) -> Figure:
        label = f"{rows:,} rows: load of {CHANGED:,} changes, ms"
        return card.record(label, median(seconds[:COMPARED_LOADS]) * 1000)

    with _changing_flights(rows // 10) as small:
        seconds = [small.change_and_load() for _ in range(min(loads, COMPARED_LOADS))]
        small.check_revisions()
        in_small = first_loads(rows // 10, seconds)

    size = f"{rows:,} rows"
    with _changing_flights(rows) as large:
        seconds = [large.change_and_load() for _ in range(loads)]
        large.check_revisions()
        in_large = first_loads(rows, seconds)
        card.record(f"{size}: median of all {loads} such loads, ms", median(seconds) * 1000)
        card.record(f"{size}: slowest of them, ms", max(seconds) * 1000)
        card.record(f"{size}: most rows read by one, with the overlap", max(large.rows_read))
        worn = card.record(f"{size}: page p50 after {loads} such loads, ms", large.page_ms())

        full_seconds = median(seconds_of(large.system.reload) for _ in range(FULL_LOADS))
        large.check_revisions()
        full = card.record(f"{size}: full load, ms", full_seconds * 1000)
        fresh = card.record(f"{size}: page p50 after a full load, ms", large.page_ms())

    card.at_most_times(in_large, 1 / 50, full)
    card.at_most_times(in_large, 2, in_small)
    card.at_most_times(worn, 1.3, fresh)


def compare(card: Scorecard, rows: int, program: Path | None) -> None:
    """Two builds follow one table. They take turns at being first to load each change."""
    if program is None:
        print("baseline: left out, since there is no --baseline", file=sys.stderr)
        return
    with _changing_flights(rows) as changing:
        own, url = changing.system, changing.database.url
        other = Liveset(own.table, database=url, definition=DEFINITION, program=program.resolve())
        with other.running() as baseline:
            Dashboard(baseline, page_reference().pages).warm_up()
            seconds: dict[Liveset, list[float]] = {own: [], baseline: []}
            for turn in range(RUNS * COMPARED_LOADS):
                keys = changing.change()
                for system in (own, baseline) if turn % 2 else (baseline, own):
                    seconds[system].append(changing.load(system, keys))
        changing.check_revisions()
    label = f"{rows:,} rows: load of {CHANGED:,} changes"
    base = card.record(f"{label} by the baseline, ms", median(seconds[baseline]) * 1000)
    figure = card.record(f"{label} beside it, ms", median(seconds[own]) * 1000)
    card.at_most_times(figure, 1.25, base)
