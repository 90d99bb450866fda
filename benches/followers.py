"""Measures a follower on SeaweedFS, and restarts three nodes in turn behind nginx.

Exits with 1 on a wrong or failed answer. A missed target is only reported.
"""

import argparse
import sys
from collections.abc import Mapping

from harness.data import LINEITEMS
from harness.nodes import lag, restarts
from harness.options import at_least
from harness.suite import Work, run_suite

WORK: Mapping[str, Work] = {
    "lag": lambda card, options: lag.measure(card, options.rows),
    "restarts": lambda card, options: restarts.measure(card, options.rounds),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=at_least(10_000), default=LINEITEMS)
    parser.add_argument("--rounds", type=at_least(1), default=10, help="default: %(default)s")
    return run_suite("followers", parser, WORK)


if __name__ == "__main__":
    sys.exit(main())
