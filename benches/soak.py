"""Kills Liveset, swaps its data and harms its files, holding every answer against a model.

Exits with 1 on a wrong answer, a lost job or a leftover. A missed target is only reported.
"""

import argparse
import sys
from collections.abc import Mapping

from harness.harm import harms
from harness.nodes import failover
from harness.options import at_least
from harness.soak import hostile, kills, swaps
from harness.suite import Work, run_suite

WORK: Mapping[str, Work] = {
    "kills": lambda card, options: kills.measure(card, options.kills, options.seed),
    "swaps": lambda card, options: swaps.measure(card, options.swaps, options.seed),
    "harms": lambda card, options: harms.measure(card, options.harms, options.seed),
    "hostile": lambda card, options: hostile.measure(card, options.seconds, options.seed),
    "failover": lambda card, options: failover.measure(card, options.faults, options.seed),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=at_least(1), default=500, help="default: %(default)s")
    parser.add_argument("--swaps", type=at_least(20), default=1_000, help="default: %(default)s")
    parser.add_argument("--harms", type=at_least(1), default=1_000, help="default: %(default)s")
    parser.add_argument("--seconds", type=at_least(1), default=120, help="default: %(default)s")
    parser.add_argument("--faults", type=at_least(1), default=300, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    return run_suite("soak", parser, WORK)


if __name__ == "__main__":
    sys.exit(main())
