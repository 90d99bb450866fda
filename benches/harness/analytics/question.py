"""The form of a question, which is close to that of a Liveset query."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from harness.client import Json
from harness.data import Table

QuestionKind = Literal[
    "few-groups",
    "many-groups",
    "several-keys",
    "distinct",
    "median",
    "per",
    "having",
    "like",
    "lists",
    "lookups",
    "top-rows",
]
KINDS: tuple[QuestionKind, ...] = get_args(QuestionKind)

Tests = Mapping[str, Mapping[str, Json]]
"""A column, then one of Liveset's operators, then its operand."""


@dataclass(frozen=True)
class Question:
    """Asks either for rows, with `select`, or for `metrics`."""

    name: str
    kind: QuestionKind
    table: Callable[[int], Table]
    """Gives the table at a number of rows."""
    filter: Tests = field(default_factory=dict)
    select: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    """Columns, `year(column)` or `month(column)`."""
    metrics: tuple[str, ...] = ()
    per: tuple[str, ...] = ()
    """Applies to every metric."""
    having: Tests = field(default_factory=dict)
    sort: tuple[str, ...] = ()
    """No sum or average of floats belongs here or in `having`, since systems round differently."""
    limit: int = 100

    @property
    def columns(self) -> tuple[str, ...]:
        """Those of the answer."""
        return self.select + self.by + self.metrics

    def order(self, table: Table) -> list[str]:
        """`sort`, and then what breaks its ties: the key for rows, and `by` for groups."""
        sorted_on = {name.removeprefix("-") for name in self.sort}
        unique = table.key if self.select else self.by
        return [*self.sort, *(name for name in unique if name not in sorted_on)]


def split_call(column: str) -> tuple[str | None, str]:
    """The function and attribute in `sum(a)`. A plain name has no function."""
    function, bracket, rest = column.partition("(")
    if not bracket:
        return None, column
    return function, rest.removesuffix(")")
