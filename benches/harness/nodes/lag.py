"""What a small load costs a follower, and how fast that answers."""

import time
from statistics import median

from harness.client import call, encode
from harness.data import Table, lineitem
from harness.errors import expect
from harness.folders import disk_usage
from harness.home import API, write_config
from harness.nodes.node import Node, ask, node_on
from harness.nodes.store import seaweedfs
from harness.suite import Scorecard
from harness.timing import timed_pages

POLL_SECONDS = 1
IDLE_POLLS = 20
CHANGED_ROWS = 1_000
PUSHES = 9
ROUNDS = 5
QUERY = f"{API}/datasets/lineitem/query"


def _page(year: int, mode: str) -> bytes:
    shipped = {"gte": f"{year}-01-01", "lte": f"{year}-12-31"}
    query = {
        "filter": {"l_shipmode": mode, "l_shipdate": shipped},
        "facets": ["l_returnflag", "l_linestatus", "l_shipinstruct", "l_shipmode"],
        "metrics": ["sum(l_extendedprice)", "avg(l_quantity)"],
        "sort": ["-l_extendedprice"],
        "limit": 25,
    }
    return encode("POST", QUERY, query)


PAGES = [
    _page(year, mode) for year in range(1992, 1999) for mode in ("AIR", "MAIL", "RAIL", "SHIP")
]


def _scattered_rows(table: Table) -> list[dict[str, str]]:
    step = table.rows // CHANGED_ROWS
    records = (cells for at, cells in enumerate(table.records()) if at % step == 0)
    return [dict(zip(table.columns, cells, strict=True)) for cells in records][:CHANGED_ROWS]


def _push(leader: Node, follower: Node, rows: list[dict[str, str]], mark: str) -> float:
    """Seconds from the job's end until the follower has its rows."""
    changed = [row | {"l_comment": mark} for row in rows]
    job = ask(leader.port, "POST", "/datasets/lineitem/rows?operation=upsert&wait=true", changed)
    ended = time.perf_counter()
    expect("the push", job.body["state"], "succeeded")
    follower.catch_up_with(leader)
    seconds = time.perf_counter() - ended
    found = call(follower.port, "POST", QUERY, {"filter": {"l_comment": mark}, "limit": 0})
    expect("changed rows on the follower", found["total"], len(rows))
    return seconds


def measure(card: Scorecard, row_count: int) -> None:
    table = lineitem(row_count)
    rows = _scattered_rows(table)
    with (
        seaweedfs() as store,
        node_on(store, "leader") as leader,
        node_on(store, "follower") as follower,
    ):
        source = {"source": {"file": table.path}, "attributes": table.columns}
        write_config(leader.home, "datasets/lineitem", {"key": table.key, "cache": False} | source)
        for node in (leader, follower):
            node.configure({"follow_interval": f"{POLL_SECONDS}s"})
        leader.start(follows=False)
        expect(
            "the load", call(leader.port, "GET", f"{API}/jobs/1?wait=true")["state"], "succeeded"
        )
        size = disk_usage(leader.home / "indexes" / "lineitem-1")
        started = time.perf_counter()
        follower.start(follows=True)
        card.record("a new follower until it is ready, s", time.perf_counter() - started)
        card.record("the dataset, MB", size / 1e6)
        expect(
            "the follower's pages",
            timed_pages(follower.port, PAGES)[1],
            timed_pages(leader.port, PAGES)[1],
        )

        lags, fetched, uploaded = [], [], []
        for push in range(PUSHES):
            # So that the pushes fall at different moments between two polls.
            time.sleep(POLL_SECONDS * push / PUSHES)
            down, up = follower.link.bytes_down, leader.link.bytes_up
            lags.append(_push(leader, follower, rows, f"changed-{push}"))
            fetched.append(follower.link.bytes_down - down)
            uploaded.append(leader.link.bytes_up - up)
        card.at_most(
            card.record("longest lag after a push, polls", max(lags) / POLL_SECONDS), 2, "polls"
        )
        card.at_most(card.record("most fetched for a push, %", 100 * max(fetched) / size), 2, "%")
        card.record("most uploaded for a push, %", 100 * max(uploaded) / size)

        rounds = [
            (timed_pages(leader.port, PAGES), timed_pages(follower.port, PAGES))
            for _ in range(ROUNDS)
        ]
        for of_leader, of_follower in rounds:
            expect("the follower's pages", of_follower[1], of_leader[1])
        card.at_most_times(
            card.record("the follower's page, ms", median(ms for _, (ms, _) in rounds)),
            1.1,
            card.record("the leader's page, ms", median(ms for (ms, _), _ in rounds)),
        )

        before = follower.link.requests
        time.sleep(IDLE_POLLS * POLL_SECONDS)
        requests = card.record(
            f"requests in {IDLE_POLLS} idle polls", follower.link.requests - before
        )
        card.at_most(requests, IDLE_POLLS, "requests")
        expect("the follower's writes", follower.link.writes, 0)
