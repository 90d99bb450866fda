"""Asks Liveset, DuckDB and ClickHouse the same analytic questions, and compares answers and times.

Exits with 1 if an answer was wrong or a measurement failed. A missed target is only reported.
"""

import argparse
import sys

from harness.analytics import related, scores
from harness.analytics.measure import Repeats, measure
from harness.analytics.question import KINDS
from harness.analytics.questions import FEWEST_ROWS, QUESTIONS
from harness.data import LINEITEMS
from harness.errors import noting_failure
from harness.options import at_least, some_of
from harness.suite import Scorecard, run_whole

ALL_KINDS = (*KINDS, "relations")


def main() -> int:
    names = [question.name for question in QUESTIONS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows",
        type=at_least(FEWEST_ROWS),
        default=LINEITEMS,
        help="rows in each table; default: %(default)s",
    )
    only = parser.add_mutually_exclusive_group()
    only.add_argument(
        "--kinds",
        type=some_of(ALL_KINDS),
        default=ALL_KINDS,
        help=f"some of: {', '.join(ALL_KINDS)}",
    )
    only.add_argument(
        "--questions", type=some_of(names), default=names, help=f"some of: {', '.join(names)}"
    )
    parser.add_argument(
        "--runs",
        type=at_least(1),
        default=7,
        help="warm runs of each question; default: %(default)s",
    )
    parser.add_argument(
        "--starts",
        type=at_least(0),
        default=3,
        help="starts for each question's first time, or 0 for none; default: %(default)s",
    )
    return run_whole("analytics", parser, work)


def work(card: Scorecard, options: argparse.Namespace) -> None:
    chosen = [
        question
        for question in QUESTIONS
        if question.kind in options.kinds and question.name in options.questions
    ]
    repeats = Repeats(options.runs, options.starts)
    if chosen:
        scores.report(card, chosen, measure(card, chosen, options.rows, repeats))
    if "relations" in options.kinds and len(options.questions) == len(QUESTIONS):
        with noting_failure(card.failures, "TPC-H"):
            related.measure(card, options.rows, repeats)


if __name__ == "__main__":
    sys.exit(main())
