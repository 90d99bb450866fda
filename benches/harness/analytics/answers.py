"""Holds the systems' answers against each other."""

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import combinations

from harness.analytics.question import Question, split_call
from harness.client import Json
from harness.data import Table
from harness.errors import WrongAnswerError
from harness.tpch import Rows

FLOAT_TOLERANCE = 1e-9


def check(question: Question, table: Table, answers: Mapping[str, Sequence[Rows]]) -> None:
    """`answers` has every answer that each system gave. Raises unless they all agree."""
    for system, (first, *later) in answers.items():
        for rows in later:
            if difference := _difference(question, table, first, rows):
                raise WrongAnswerError(f"{system} changed its answer: {difference}")

    disagreements = []
    for one, other in combinations(answers, 2):
        if difference := _difference(question, table, answers[one][0], answers[other][0]):
            disagreements.append(f"{one} against {other}: {difference}")
    if disagreements:
        raise WrongAnswerError("; ".join(disagreements))


def _difference(question: Question, table: Table, ones: Rows, others: Rows) -> str | None:
    """The first place where two answers differ."""
    if len(ones) != len(others):
        return f"{len(ones)} rows against {len(others)}"
    for position, rows in enumerate(zip(ones, others, strict=True), 1):
        for column, one, other in zip(question.columns, *rows, strict=True):
            if not _same(column, table, one, other):
                return f"row {position}, {column} is {one} against {other}"
    return None


def _same(column: str, table: Table, one: Json, other: Json) -> bool:
    if one is None or other is None:
        return one is other
    function, attribute = split_call(column)
    is_count = column == "count" or function in ("count", "distinct")
    kind = "integer" if is_count else table.columns[attribute]
    if function == "avg" or kind == "float":
        return math.isclose(one, other, rel_tol=FLOAT_TOLERANCE)
    if kind in ("integer", "decimal(2)"):
        # DuckDB's decimals arrive as text.
        return Decimal(one) == Decimal(other)
    return bool(one == other)
