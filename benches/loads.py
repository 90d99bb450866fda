"""Measures each kind of load against a full one, and checks what it leaves in the dataset.

Exits with 1 if an answer was wrong or a measurement failed. A missed target is only reported.
"""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path

from harness.loads import deletes, dimensions, formats, incremental, neighbours, sequential
from harness.options import at_least
from harness.suite import Work, run_suite

WORK: Mapping[str, Work] = {
    "sequential": lambda card, _: sequential.measure(card),
    "incremental": lambda card, options: incremental.measure(card, options.rows, options.loads),
    "baseline": lambda card, options: incremental.compare(card, options.rows, options.baseline),
    "neighbours": lambda card, _: neighbours.measure(card),
    "deletes": lambda card, options: deletes.measure(card, options.rows),
    "dimensions": lambda card, _: dimensions.measure(card),
    "formats": lambda card, options: formats.measure(card, options.rows),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows",
        type=at_least(10 * incremental.CHANGED),
        default=deletes.ROWS,
        help="rows for incremental and deletes, and the most for formats; default: %(default)s",
    )
    parser.add_argument(
        "--loads", type=at_least(1), default=500, help="incremental loads; default: %(default)s"
    )
    parser.add_argument(
        "--baseline", type=Path, help="another build's program, for the work of that name"
    )
    return run_suite("loads", parser, WORK)


if __name__ == "__main__":
    sys.exit(main())
