"""A question in SQL, for DuckDB or ClickHouse."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.analytics.question import Question, Tests, split_call
from harness.client import Json
from harness.data import Table
from harness.systems.duckdb import literal

OPERATORS = {
    "eq": "=",
    "gt": ">",
    "gte": ">=",
    "lt": "<",
    "lte": "<=",
    "in": "IN",
    "not_in": "NOT IN",
    "like": "LIKE",
}


@dataclass(frozen=True)
class Dialect:
    functions: Mapping[str, str]
    """Templates for the functions that SQL does not spell as Liveset does."""
    decimal_median: str
    """Has three decimals, since a median may lie half-way between two values."""


DUCKDB = Dialect(
    {
        "distinct": "count(DISTINCT {})",
        "year": "CAST(date_trunc('year', {}) AS DATE)",
        "month": "CAST(date_trunc('month', {}) AS DATE)",
    },
    decimal_median="median(CAST({} AS DECIMAL(18, 3)))",
)
CLICKHOUSE = Dialect(
    {
        "distinct": "uniqExact({})",
        "median": "quantileExactInclusive(0.5)({})",
        "year": "toStartOfYear({})",
        "month": "toStartOfMonth({})",
    },
    # The function takes no decimals, so it is given their hundredths. A float holds those exactly.
    decimal_median="toDecimal64(quantileExactInclusive(0.5)(reinterpretAsInt64({})), 3) / 100",
)


def statement(question: Question, table: Table, dialect: Dialect) -> str:
    """Reads the table from the database named `stored`."""

    def expression(column: str) -> str:
        if column == "count":
            return "count(*)"
        function, attribute = split_call(column)
        if function == "median" and table.columns[attribute] == "decimal(2)":
            return dialect.decimal_median.format(attribute)
        if function is not None and function in dialect.functions:
            return dialect.functions[function].format(attribute)
        return column

    def clause(keyword: str, tests: Tests) -> str:
        conditions = [
            f"{expression(column)} {OPERATORS[operator]} {_operand(operand)}"
            for column, operands in tests.items()
            for operator, operand in operands.items()
        ]
        return f" {keyword} {' AND '.join(conditions)}" if conditions else ""

    source = f"stored.{table.name}" + clause("WHERE", question.filter)
    if question.per:
        attributes = [split_call(column)[1] for column in question.per + question.columns]
        kept = ", ".join(dict.fromkeys(attributes))
        source = f"(SELECT {kept} FROM {source} GROUP BY {kept})"

    sql = f"SELECT {', '.join(map(expression, question.columns))} FROM {source}"
    if question.by:
        sql += f" GROUP BY {', '.join(map(expression, question.by))}"
        sql += clause("HAVING", question.having)
    if order := question.order(table):
        terms = (
            expression(name.removeprefix("-")) + (" DESC" if name.startswith("-") else "")
            for name in order
        )
        sql += f" ORDER BY {', '.join(terms)} LIMIT {question.limit}"
    return sql


def _operand(value: Json) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(_operand, value))})"
    return str(value) if isinstance(value, int) else literal(value)
