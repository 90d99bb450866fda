"""The questions. Those on lineitem borrow its data only, and are not TPC-H's queries."""

from harness.analytics.question import Question
from harness.data import groupby, lineitem

FEWEST_ROWS = 100_000
"""From this size on, the keys that are looked up exist."""

IN_1995 = {"l_shipdate": {"gte": "1995-01-01", "lt": "1996-01-01"}}
LINE = ("l_orderkey", "l_linenumber", "l_extendedprice", "l_shipdate", "l_shipmode", "l_comment")
RECORD = ("id", "s100a", "s100k", "i1m", "v2", "v3")

# fmt: off
QUESTIONS = (
    Question("pricing-summary", "few-groups", lineitem,
             filter={"l_shipdate": {"lte": "1998-09-02"}},
             by=("l_returnflag", "l_linestatus"),
             metrics=("sum(l_quantity)", "sum(l_extendedprice)", "avg(l_discount)", "count")),
    Question("revenue-by-month", "few-groups", lineitem,
             by=("month(l_shipdate)",), metrics=("sum(l_extendedprice)", "count")),
    Question("sum-by-string", "few-groups", groupby,
             by=("s100a",), metrics=("sum(v1)",)),
    Question("means-by-integer", "few-groups", groupby,
             by=("i100a",), metrics=("avg(v1)", "avg(v2)", "avg(v3)")),

    Question("top-parts", "many-groups", lineitem,
             by=("l_partkey",), metrics=("sum(l_extendedprice)",),
             sort=("-sum(l_extendedprice)",)),
    Question("top-orders", "many-groups", lineitem,
             by=("l_orderkey",), metrics=("sum(l_extendedprice)", "count"),
             sort=("-sum(l_extendedprice)",), limit=10),
    Question("top-of-100k-strings", "many-groups", groupby,
             by=("s100k",), metrics=("sum(v1)", "avg(v3)"), sort=("-sum(v1)",)),
    Question("top-of-1m-strings", "many-groups", groupby,
             by=("s1m",), metrics=("count",), sort=("-count",), limit=10),
    Question("top-of-1m-integers", "many-groups", groupby,
             by=("i1m",), metrics=("sum(v2)", "min(v1)", "sum(v3)"), sort=("-sum(v2)",)),

    Question("year-mode-and-flag", "several-keys", lineitem,
             by=("year(l_shipdate)", "l_shipmode", "l_returnflag"),
             metrics=("sum(l_quantity)", "count"), limit=200),
    Question("top-part-suppliers", "several-keys", lineitem,
             by=("l_partkey", "l_suppkey"), metrics=("sum(l_quantity)",),
             sort=("-sum(l_quantity)",)),
    Question("two-strings", "several-keys", groupby,
             by=("s100a", "s100b"), metrics=("sum(v1)",), sort=("-sum(v1)",)),
    Question("six-keys", "several-keys", groupby,
             by=("s100a", "s100b", "s100k", "i100a", "i100b", "i100k"),
             metrics=("sum(v2)", "count"), sort=("-sum(v2)",), limit=10),

    Question("distinct-orders", "distinct", lineitem,
             metrics=("distinct(l_orderkey)",)),
    Question("distinct-parts-by-mode", "distinct", lineitem,
             by=("l_shipmode",), metrics=("distinct(l_partkey)",)),
    Question("distinct-strings", "distinct", groupby,
             metrics=("distinct(s1m)",)),
    Question("distinct-by-100k", "distinct", groupby,
             by=("i100k",), metrics=("distinct(s100a)",), sort=("-distinct(s100a)",)),

    Question("median-price", "median", lineitem,
             metrics=("median(l_extendedprice)",)),
    Question("median-price-by-mode", "median", lineitem,
             filter=IN_1995, by=("l_shipmode",), metrics=("median(l_extendedprice)",)),
    Question("median-float-by-two-keys", "median", groupby,
             by=("i100a", "i100b"), metrics=("median(v3)", "count"), sort=("-count",)),
    Question("median-by-100k", "median", groupby,
             by=("s100k",), metrics=("median(i1m)",), sort=("-median(i1m)",)),

    Question("orders-by-mode", "per", lineitem,
             by=("l_shipmode",), metrics=("count(l_orderkey)",), per=("l_orderkey",)),
    # A line's price follows from its part and its quantity.
    Question("price-per-part-and-quantity", "per", lineitem,
             filter=IN_1995, metrics=("sum(l_extendedprice)",), per=("l_partkey", "l_quantity")),
    Question("quota-once", "per", groupby,
             metrics=("sum(quota)", "avg(quota)"), per=("i100k",)),
    Question("quota-once-by-string", "per", groupby,
             by=("s100a",), metrics=("sum(quota)",), per=("i100k",)),

    Question("large-orders", "having", lineitem,
             by=("l_orderkey",), metrics=("sum(l_quantity)",),
             having={"sum(l_quantity)": {"gt": 270}}),
    Question("busy-suppliers", "having", lineitem,
             filter=IN_1995, by=("l_suppkey",), metrics=("count", "sum(l_extendedprice)"),
             having={"count": {"gte": 105}}, sort=("-sum(l_extendedprice)",)),
    Question("never-the-highest", "having", groupby,
             by=("s100k",), metrics=("max(v2)", "count"),
             having={"max(v2)": {"lt": 15}, "count": {"gte": 2}}, sort=("-count",)),

    Question("comment-contains", "like", lineitem,
             filter={"l_comment": {"like": "%furiously%"}},
             metrics=("count", "sum(l_extendedprice)")),
    Question("comment-has-two-words", "like", lineitem,
             filter={"l_comment": {"like": "%special%requests%"}},
             by=("l_shipmode",), metrics=("count",)),
    Question("string-starts-with", "like", groupby,
             filter={"s100k": {"like": "id0000042%"}}, metrics=("count", "sum(v1)")),
    Question("string-ends-with", "like", groupby,
             filter={"s1m": {"like": "%7_3"}}, metrics=("count", "sum(v2)")),

    Question("some-modes", "lists", lineitem,
             filter={"l_shipmode": {"in": ["AIR", "RAIL", "SHIP"]},
                     "l_shipinstruct": {"not_in": ["NONE", "COLLECT COD"]}},
             metrics=("count", "sum(l_extendedprice)")),
    Question("thousand-parts", "lists", lineitem,
             filter={"l_partkey": {"in": list(range(7, 197_000, 197))}},
             by=("l_returnflag",), metrics=("count", "sum(l_quantity)")),
    Question("two-hundred-strings", "lists", groupby,
             filter={"s100k": {"in": [f"id{n:010}" for n in range(11, 100_000, 500)]}},
             metrics=("count", "sum(v1)", "avg(v3)")),

    Question("one-line", "lookups", lineitem,
             filter={"l_orderkey": {"eq": 70_019}, "l_linenumber": {"eq": 1}}, select=LINE),
    Question("lines-of-a-part", "lookups", lineitem,
             filter={"l_partkey": {"eq": 2_718}}, select=LINE),
    Question("one-record", "lookups", groupby,
             filter={"id": {"eq": 86_421}}, select=RECORD),
    Question("records-of-a-string", "lookups", groupby,
             filter={"s100k": {"eq": "id0000029676"}}, select=RECORD),

    Question("dearest-lines", "top-rows", lineitem,
             select=LINE, sort=("-l_extendedprice",), limit=10),
    Question("latest-air-freight", "top-rows", lineitem,
             filter={"l_shipmode": {"eq": "AIR"}},
             select=LINE, sort=("-l_shipdate", "l_extendedprice")),
    Question("highest-floats", "top-rows", groupby,
             select=RECORD, sort=("-v3",)),
    Question("first-strings", "top-rows", groupby,
             filter={"v1": {"gte": 4}}, select=RECORD, sort=("s100k", "-v2"), limit=25),
)
# fmt: on
