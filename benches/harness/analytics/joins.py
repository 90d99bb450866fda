"""Eleven of TPC-H's queries, with its validation parameters, in SQL and as one request each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.client import Json


def _relation(dataset: str, ours: str, theirs: str) -> Json:
    return {"dataset": dataset, "on": {ours: theirs}}


MODEL: Mapping[str, Mapping[str, Json]] = {
    "region": {"key": ["r_regionkey"]},
    "nation": {
        "key": ["n_nationkey"],
        "relations": [_relation("region", "n_regionkey", "r_regionkey")],
    },
    "supplier": {
        "key": ["s_suppkey"],
        "relations": [_relation("nation", "s_nationkey", "n_nationkey")],
    },
    "customer": {
        "key": ["c_custkey"],
        "relations": [_relation("nation", "c_nationkey", "n_nationkey")],
    },
    "part": {"key": ["p_partkey"]},
    "orders": {
        "key": ["o_orderkey"],
        "relations": [_relation("customer", "o_custkey", "c_custkey")],
    },
    "lineitem": {
        "key": ["l_orderkey", "l_linenumber"],
        "relations": [
            _relation("orders", "l_orderkey", "o_orderkey"),
            _relation("part", "l_partkey", "p_partkey"),
            _relation("supplier", "l_suppkey", "s_suppkey"),
        ],
        "computed": {"revenue": "l_extendedprice * (1 - l_discount)"},
    },
}

DECIMALS: Mapping[str, Sequence[str]] = {
    "supplier": ["s_acctbal"],
    "customer": ["c_acctbal"],
    "part": ["p_retailprice"],
    "orders": ["o_totalprice"],
    "lineitem": ["l_quantity", "l_extendedprice", "l_discount", "l_tax"],
}


@dataclass(frozen=True)
class Join:
    name: str
    sql: str
    dataset: str
    query: Mapping[str, Json]
    """Its answer is its group `g`, or else its metrics, or else its rows."""


def _group(by: Sequence[str], metrics: Sequence[str], **more: Json) -> dict[str, Json]:
    return {"limit": 0, "groups": {"g": {"by": by, "metrics": metrics, **more}}}


def _total(metric: str) -> dict[str, Json]:
    return {"limit": 0, "metrics": [metric]}


def _between(first: str, end: str) -> Json:
    return {"gte": first, "lt": end}


REVENUE = "l_extendedprice * (1 - l_discount)"
URGENT = "('1-URGENT', '2-HIGH')"


def _kinds_of_parts(part: str) -> str:
    """Query 19's condition, with this before the names of the part's columns."""
    kinds = [
        ("Brand#12", "'SM CASE', 'SM BOX', 'SM PACK', 'SM PKG'", 1, 5),
        ("Brand#23", "'MED BAG', 'MED BOX', 'MED PKG', 'MED PACK'", 10, 10),
        ("Brand#34", "'LG CASE', 'LG BOX', 'LG PACK', 'LG PKG'", 20, 15),
    ]
    return " OR ".join(
        f"({part}p_brand = '{brand}' AND {part}p_container IN ({containers})"
        f" AND l_quantity BETWEEN {least} AND {least + 10} AND {part}p_size BETWEEN 1 AND {size}"
        " AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON')"
        for brand, containers, least, size in kinds
    )


# fmt: off
JOINS = (
    Join("tpch-1",
         f"""SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
                    sum({REVENUE}), sum({REVENUE} * (1 + l_tax)), avg(l_quantity),
                    avg(l_extendedprice), avg(l_discount), count(*)
             FROM lineitem WHERE l_shipdate <= DATE '1998-09-02' GROUP BY 1, 2 ORDER BY 1, 2""",
         "lineitem",
         {"filter": {"l_shipdate": {"lte": "1998-09-02"}}}
         | _group(["l_returnflag", "l_linestatus"],
                  ["sum(l_quantity)", "sum(l_extendedprice)", "sum(revenue)",
                   "sum(revenue * (1 + l_tax))", "avg(l_quantity)", "avg(l_extendedprice)",
                   "avg(l_discount)", "count"])),
    Join("tpch-3",
         f"""SELECT l_orderkey, o_orderdate, o_shippriority, sum({REVENUE})
             FROM customer, orders, lineitem
             WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey
               AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
             GROUP BY 1, 2, 3 ORDER BY 4 DESC, 2, 1 LIMIT 10""",
         "lineitem",
         {"filter": {"orders.customer.c_mktsegment": "BUILDING",
                     "orders.o_orderdate": {"lt": "1995-03-15"},
                     "l_shipdate": {"gt": "1995-03-15"}}}
         | _group(["l_orderkey", "orders.o_orderdate", "orders.o_shippriority"], ["sum(revenue)"],
                  sort=["-sum(revenue)", "orders.o_orderdate"], limit=10)),
    Join("tpch-4",
         """SELECT o_orderpriority, count(*) FROM orders
            WHERE o_orderdate >= DATE '1993-07-01' AND o_orderdate < DATE '1993-10-01'
              AND EXISTS (FROM lineitem
                          WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)
            GROUP BY 1 ORDER BY 1""",
         "orders",
         {"filter": {"o_orderdate": _between("1993-07-01", "1993-10-01"),
                     "$has": {"lineitem": {"$expr": "l_commitdate < l_receiptdate"}}}}
         | _group(["o_orderpriority"], ["count"])),
    Join("tpch-5",
         f"""SELECT n_name, sum({REVENUE})
             FROM customer, orders, lineitem, supplier, nation, region
             WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey
               AND c_nationkey = s_nationkey AND s_nationkey = n_nationkey
               AND n_regionkey = r_regionkey AND r_name = 'ASIA'
               AND o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1995-01-01'
             GROUP BY 1 ORDER BY 2 DESC""",
         "lineitem",
         {"filter": {"supplier.nation.region.r_name": "ASIA",
                     "orders.o_orderdate": _between("1994-01-01", "1995-01-01"),
                     "$expr": "orders.customer.c_nationkey = supplier.s_nationkey"}}
         | _group(["supplier.nation.n_name"], ["sum(revenue)"], sort=["-sum(revenue)"])),
    Join("tpch-6",
         """SELECT sum(l_extendedprice * l_discount) FROM lineitem
            WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
              AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
         "lineitem",
         {"filter": {"l_shipdate": _between("1994-01-01", "1995-01-01"),
                     "l_discount": {"gte": "0.05", "lte": "0.07"}, "l_quantity": {"lt": 24}}}
         | _total("sum(l_extendedprice * l_discount)")),
    Join("tpch-7",
         f"""SELECT n1.n_name, n2.n_name, year(l_shipdate), sum({REVENUE})
             FROM supplier, lineitem, orders, customer, nation n1, nation n2
             WHERE s_suppkey = l_suppkey AND o_orderkey = l_orderkey AND c_custkey = o_custkey
               AND s_nationkey = n1.n_nationkey AND c_nationkey = n2.n_nationkey
               AND ((n1.n_name = 'FRANCE' AND n2.n_name = 'GERMANY')
                    OR (n1.n_name = 'GERMANY' AND n2.n_name = 'FRANCE'))
               AND l_shipdate BETWEEN DATE '1995-01-01' AND DATE '1996-12-31'
             GROUP BY 1, 2, 3 ORDER BY 1, 2, 3""",
         "lineitem",
         {"computed": {"seller": "supplier.nation.n_name", "buyer": "orders.customer.nation.n_name",
                       "shipped": "extract(year FROM l_shipdate)"},
          "filter": {"l_shipdate": _between("1995-01-01", "1997-01-01"),
                     "$or": [{"seller": "FRANCE", "buyer": "GERMANY"},
                             {"seller": "GERMANY", "buyer": "FRANCE"}]}}
         | _group(["seller", "buyer", "shipped"], ["sum(revenue)"])),
    Join("tpch-10",
         f"""SELECT c_custkey, c_name, c_acctbal, c_phone, n_name, c_address, c_comment,
                    sum({REVENUE})
             FROM customer, orders, lineitem, nation
             WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND c_nationkey = n_nationkey
               AND o_orderdate >= DATE '1993-10-01' AND o_orderdate < DATE '1994-01-01'
               AND l_returnflag = 'R'
             GROUP BY ALL ORDER BY 8 DESC, 1 LIMIT 20""",
         "lineitem",
         {"filter": {"orders.o_orderdate": _between("1993-10-01", "1994-01-01"),
                     "l_returnflag": "R"}}
         | _group([f"orders.customer.{name}" for name in
                   ("c_custkey", "c_name", "c_acctbal", "c_phone", "nation.n_name", "c_address",
                    "c_comment")],
                  ["sum(revenue)"], sort=["-sum(revenue)"], limit=20)),
    Join("tpch-12",
         f"""SELECT l_shipmode, sum(CASE WHEN o_orderpriority IN {URGENT} THEN 1 ELSE 0 END),
                    sum(CASE WHEN o_orderpriority NOT IN {URGENT} THEN 1 ELSE 0 END)
             FROM orders, lineitem
             WHERE o_orderkey = l_orderkey AND l_shipmode IN ('MAIL', 'SHIP')
               AND l_commitdate < l_receiptdate AND l_shipdate < l_commitdate
               AND l_receiptdate >= DATE '1994-01-01' AND l_receiptdate < DATE '1995-01-01'
             GROUP BY 1 ORDER BY 1""",
         "lineitem",
         {"filter": {"l_shipmode": ["MAIL", "SHIP"],
                     "l_receiptdate": _between("1994-01-01", "1995-01-01"),
                     "$expr": "l_commitdate < l_receiptdate AND l_shipdate < l_commitdate"}}
         | _group(["l_shipmode"],
                  [f"count(*) FILTER (WHERE orders.o_orderpriority IN {URGENT})",
                   f"count(*) FILTER (WHERE orders.o_orderpriority NOT IN {URGENT})"])),
    Join("tpch-14",
         f"""SELECT 100.00 * sum(CASE WHEN p_type LIKE 'PROMO%' THEN {REVENUE} ELSE 0 END)
                    / sum({REVENUE})
             FROM lineitem, part
             WHERE l_partkey = p_partkey
               AND l_shipdate >= DATE '1995-09-01' AND l_shipdate < DATE '1995-10-01'""",
         "lineitem",
         {"filter": {"l_shipdate": _between("1995-09-01", "1995-10-01")}}
         | _total("100 * sum(revenue) FILTER (WHERE part.p_type LIKE 'PROMO%') / sum(revenue)")),
    Join("tpch-18",
         """SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity)
            FROM customer, orders, lineitem
            WHERE o_orderkey IN (SELECT l_orderkey FROM lineitem GROUP BY 1
                                 HAVING sum(l_quantity) > 300)
              AND c_custkey = o_custkey AND o_orderkey = l_orderkey
            GROUP BY ALL ORDER BY 5 DESC, 4, 3 LIMIT 100""",
         "orders",
         {"computed": {"quantity": "sum(lineitem.l_quantity)"},
          "filter": {"quantity": {"gt": 300}},
          "select": ["customer.c_name", "o_custkey", "o_orderkey", "o_orderdate", "o_totalprice",
                     "quantity"],
          "sort": ["-o_totalprice", "o_orderdate"], "limit": 100}),
    Join("tpch-19",
         f"""SELECT sum({REVENUE}) FROM lineitem, part
             WHERE p_partkey = l_partkey AND ({_kinds_of_parts("")})""",
         "lineitem",
         {"filter": {"$expr": _kinds_of_parts("part.")}} | _total("sum(revenue)")),
)
# fmt: on
