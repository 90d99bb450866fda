"""Every harm to every kind of file in turn, in homes that ended in different ways."""

import random
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.errors import BenchError
from harness.folders import scratch
from harness.harm.files import Harm, files_by_kind, inflict
from harness.harm.homes import Ending, Original, build, copy_home
from harness.harm.trial import Trial
from harness.suite import Scorecard

CATALOG_TURNS = 5
"""SQLite's files have far more ways of going wrong than the others, which are checksummed whole."""


@dataclass(frozen=True)
class Case:
    original: Original
    kind: str
    file: Path
    harm: Harm


def _cases(originals: list[Original], draw: random.Random) -> Iterator[Case]:
    """Without end. Each round has every harm to every kind, in one of the homes that have it."""
    stored = [(original, files_by_kind(original.folder)) for original in originals]
    kinds = sorted({kind for _, files in stored for kind in files})
    while True:
        for turn in range(CATALOG_TURNS):
            for kind in kinds:
                if turn == 0 or "catalog" in kind:
                    for harm in Harm:
                        original, files = draw.choice([home for home in stored if kind in home[1]])
                        yield Case(original, kind, draw.choice(files[kind]), harm)


def measure(card: Scorecard, harms: int, seed: int) -> None:
    draw = random.Random(seed)
    done: Counter[Harm] = Counter()
    kinds: set[str] = set()
    seen: Counter[str] = Counter()
    with scratch("harms") as folder:
        shapes = [(ending, True) for ending in Ending] + [(Ending.STOPPED, False)]
        originals = [build(folder / str(n), draw, *shape) for n, shape in enumerate(shapes)]
        cases, home = _cases(originals, draw), folder / "harmed"
        while done.total() < harms:
            case = next(cases)
            shutil.rmtree(home, ignore_errors=True)
            copy_home(case.original.folder, home)
            if not inflict(case.harm, case.file, home, case.original, draw):
                continue
            try:
                Trial(case.original, home, case.file, seen).run()
            except BenchError as error:
                place = f"harm {done.total() + 1}, {case.file} {case.harm.value}"
                raise BenchError(f"{place}: {error}") from error
            done[case.harm] += 1
            kinds.add(case.kind)
            if done.total() % 100 == 0:
                print(f"{done.total()} harms", file=sys.stderr)

    card.record("harms", done.total())
    card.record("harms: kinds of file", len(kinds))
    for harm, count in done.items():
        card.record(f"harms: {harm.value}", count)
    for outcome, count in sorted(seen.items()):
        card.record(f"harms: {outcome}", count)
