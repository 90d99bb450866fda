"""Runs a suite, and reports its figures and targets."""

import argparse
import json
import shlex
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from harness import report
from harness.errors import noting_failure
from harness.folders import work_folder
from harness.options import some_of
from harness.process import stop_servers_on_termination
from harness.results import number
from harness.targets import Verdict


@dataclass(frozen=True)
class Figure:
    label: str
    value: float

    def __str__(self) -> str:
        return f"{self.value:,}" if isinstance(self.value, int) else number(self.value)


Cell = str | int | float | None


def _text(cell: Cell) -> str:
    if isinstance(cell, int | float):
        return str(Figure("", cell))
    return cell or ""


@dataclass
class Scorecard:
    tables: dict[str, list[dict[str, Cell]]] = field(default_factory=dict)
    """By title, for figures that need several columns. A table's rows all have the same keys."""
    figures: list[Figure] = field(default_factory=list)
    targets: list[Verdict] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def record(self, label: str, value: float) -> Figure:
        figure = Figure(label, value)
        print(f"{label}: {figure}", file=sys.stderr)
        self.figures.append(figure)
        return figure

    def at_most(self, figure: Figure, limit: float, unit: str) -> None:
        value = figure.value
        self.targets.append(Verdict(figure.label, "at most", limit, unit, value, value))

    def at_most_times(self, figure: Figure, times: float, base: Figure) -> None:
        ratio, against = figure.value / base.value, f"{base.label}: {base}"
        verdict = Verdict(figure.label, "at most", times, "times", ratio, figure.value, against)
        self.targets.append(verdict)

    def as_markdown(self, heading: str) -> str:
        figures = report.table(["work", "liveset"], ([f.label, str(f)] for f in self.figures))
        sections = [f"{heading} Machine: {report.machine()}."]
        for title, rows in self.tables.items():
            if rows:
                header = list(rows[0])
                cells = ([_text(row[column]) for column in header] for row in rows)
                sections += [f"## {title}", report.table(header, cells)]
        if self.figures:
            sections += ["## Figures", figures]
        if self.targets:
            sections += ["## Targets", report.targets_table(self.targets)]
        if self.failures:
            sections += ["## Failures", "\n".join(f"- {failure}" for failure in self.failures)]
        return "\n\n".join(sections) + "\n"


Work = Callable[[Scorecard, argparse.Namespace], None]


def run_suite(name: str, parser: argparse.ArgumentParser, work: Mapping[str, Work]) -> int:
    """Adds `--work` and `--json` to the suite's own options. Returns the exit status."""
    every = ",".join(work)
    parser.add_argument("--work", type=some_of([*work]), default=every, help=f"default: {every}")

    def each_part(card: Scorecard, options: argparse.Namespace) -> None:
        for part in options.work:
            with noting_failure(card.failures, part):
                work[part](card, options)

    return run_whole(name, parser, each_part)


def run_whole(name: str, parser: argparse.ArgumentParser, work: Work) -> int:
    """For a suite whose parts share their set-up. Adds `--json`, and returns the exit status."""
    parser.prog = f"benches/run {name}"
    parser.add_argument("--json", type=Path, help="default: a dated file in the folder results/")
    options = parser.parse_args()
    stop_servers_on_termination()
    now, started = datetime.now(UTC), time.monotonic()

    card = Scorecard()
    with noting_failure(card.failures, name):
        work(card, options)

    command = shlex.join(["benches/run", name, *sys.argv[1:]])
    heading = f"`{command}`, {now:%Y-%m-%d}, {time.monotonic() - started:.0f} s."
    print(card.as_markdown(heading))
    targets = [asdict(verdict) | {"met": verdict.met} for verdict in card.targets]
    saved = {"run": heading, "machine": report.machine()} | asdict(card) | {"targets": targets}
    path = options.json or work_folder("results") / f"{name}-{now:%Y%m%d-%H%M%S}.json"
    path.write_text(json.dumps(saved, indent=2) + "\n")
    print(f"saved {path}", file=sys.stderr)
    return 1 if card.failures else 0
