"""The questions' times as tables, and against Liveset's targets."""

from collections.abc import Mapping, Sequence
from statistics import geometric_mean

from harness.analytics.measure import Timing
from harness.analytics.question import KINDS, Question
from harness.analytics.stores import ClickHouse, DuckDb, Liveset
from harness.suite import Cell, Scorecard
from harness.targets import Verdict

LEAST_SPEED = 1
LEAST_MEAN_SPEED = 3
MOST_FIRST_TIME = 2


def _speed(timing: Timing) -> float:
    """Liveset's warm speed as a multiple of the faster peer's."""
    faster_peer = min(timing.warm_ms[DuckDb.name], timing.warm_ms[ClickHouse.name])
    return faster_peer / timing.warm_ms[Liveset.name]


def _first_time(timing: Timing) -> float:
    """Liveset's first time as a multiple of DuckDB's."""
    return timing.first_ms[Liveset.name] / timing.first_ms[DuckDb.name]


def report(card: Scorecard, questions: Sequence[Question], timings: Mapping[str, Timing]) -> None:
    measured = [question for question in questions if question.name in timings]
    failed = [question.name for question in questions if question.name not in timings]
    if not measured:
        return
    _report_warm(card, measured, timings, failed)
    if all(timing.first_ms for timing in timings.values()):
        _report_first(card, measured, timings, failed)


def _report_warm(
    card: Scorecard,
    questions: Sequence[Question],
    timings: Mapping[str, Timing],
    failed: Sequence[str],
) -> None:
    speeds = {name: _speed(timing) for name, timing in timings.items()}
    rows = []
    for question in questions:
        timing, speed = timings[question.name], speeds[question.name]
        row: dict[str, Cell] = {"question": question.name, "kind": question.kind}
        row["rows"] = timing.answer_rows
        row |= {f"{system}, ms": ms for system, ms in timing.warm_ms.items()}
        row |= {"times the faster peer's speed": speed, "met": _met(speed >= LEAST_SPEED)}
        rows.append(row)
    card.tables["Warm"] = rows

    means = {}
    for kind in KINDS:
        if of_kind := [speeds[question.name] for question in questions if question.kind == kind]:
            means[kind] = geometric_mean(of_kind)
    card.tables["Warm, by kind"] = [
        {"kind": kind, "times the faster peer's speed, geometric mean": mean}
        for kind, mean in means.items()
    ]

    worst = min(speeds, key=speeds.__getitem__)
    overall = geometric_mean(means.values())
    for work, target, measured in (
        (f"warm, the worst question ({worst})", LEAST_SPEED, speeds[worst]),
        (f"warm, geometric mean of {len(means)} kinds", LEAST_MEAN_SPEED, overall),
    ):
        against = "the faster peer"
        card.targets.append(
            Verdict(work, "at least", target, "times faster", measured, None, against, failed)
        )


def _report_first(
    card: Scorecard,
    questions: Sequence[Question],
    timings: Mapping[str, Timing],
    failed: Sequence[str],
) -> None:
    ratios = {name: _first_time(timing) for name, timing in timings.items()}
    rows = []
    for question in questions:
        timing, ratio = timings[question.name], ratios[question.name]
        row: dict[str, Cell] = {"question": question.name, "kind": question.kind}
        row |= {f"{system}, ms": ms for system, ms in timing.first_ms.items()}
        row |= {"times DuckDB's time": ratio, "met": _met(ratio <= MOST_FIRST_TIME)}
        rows.append(row)
    card.tables["First after a start"] = rows

    worst = max(ratios, key=ratios.__getitem__)
    work = f"first after a start, the worst question ({worst})"
    card.targets.append(
        Verdict(work, "at most", MOST_FIRST_TIME, "times", ratios[worst], None, "duckdb", failed)
    )


def _met(holds: bool) -> str:
    return "yes" if holds else "**no**"
