"""Measures Liveset on many rows within a memory budget, and beside dear queries.

Exits with 1 if an answer was wrong or a measurement failed. A missed target is only reported.
"""

import argparse
import sys
from collections.abc import Mapping

from harness.options import at_least
from harness.scale import budget, fairness, growth, small_caches, stopping, uuids
from harness.suite import Work, run_suite

WORK: Mapping[str, Work] = {
    "budget": lambda card, options: budget.measure(card, options.rows),
    "growth": lambda card, options: growth.measure(card, options.rows),
    "uuids": lambda card, options: uuids.measure(card, options.rows // 3),
    "fairness": lambda card, options: fairness.measure(card, options.rows // 10),
    "stopping": lambda card, _: stopping.measure(card),
    "small-caches": lambda card, _: small_caches.measure(card),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", type=at_least(1_000_000), default=60_000_000, help="default: %(default)s"
    )
    return run_suite("scale", parser, WORK)


if __name__ == "__main__":
    sys.exit(main())
