"""How soon endless queries stop, at their time limit and when their client leaves."""

import socket
import time
from collections.abc import Mapping

from harness.client import HOST, Connection, Json, encode
from harness.data import FLIGHT_COLUMNS, flights
from harness.errors import expect
from harness.folders import scratch
from harness.home import API, serve_home, write_config, write_home
from harness.suite import Scorecard

QUERY_SECONDS = 1
MOST_MS = 100
TRIES = 3


def _many(group: Json) -> Json:
    return {"groups": {f"g{number}": group for number in range(200)}}


ENDLESS: Mapping[str, tuple[str, Json]] = {
    "a long having": ("flights", _many({"by": ["id"], "having": {"$or": [{"count": 0}] * 950}})),
    "medians": ("flights", _many({"by": ["id"], "metrics": ["median(distance)"], "limit": 1})),
    "wide groups": ("flights", _many({"by": [*FLIGHT_COLUMNS][1:], "limit": 1})),
    "a long pattern": ("notes", {"filter": {"note": {"like": f"%{'_' * 990}b%"}}}),
}


def measure(card: Scorecard) -> None:
    table = flights()
    datasets: dict[str, dict[str, Json]] = {
        "flights": {"key": table.key, "source": {"file": table.path}, "attributes": table.columns},
        "notes": {"source": {"file": "notes.csv"}, "attributes": {"note": {"search": False}}},
    }
    with scratch("liveset") as home:
        notes = "".join(f"{number},{'a' * 1_000_000}{number}\n" for number in range(8))
        (home / "notes.csv").write_text(f"id,note\n{notes}")
        write_home(home, datasets, {})
        limits = {"query_time": f"{QUERY_SECONDS}s", "queries_in_flight": 1}
        write_config(home, "liveset", {"limits": limits})
        with serve_home(home) as server:
            for name, (dataset, query) in ENDLESS.items():
                request = encode("POST", f"{API}/datasets/{dataset}/query", query)
                for cause, stop in (("its time", _past_limit), ("its client", _after_leaving)):
                    worst = max(stop(server.port, request) for _ in range(TRIES)) * 1000
                    figure = card.record(f"stopping: {name}, after {cause}, ms", worst)
                    card.at_most(figure, MOST_MS, "ms")


def _past_limit(port: int, request: bytes) -> float:
    with Connection(port) as connection:
        reply = connection.send(request)
    expect("a time-out", b"query_timeout" in reply.body, True)
    return reply.seconds - QUERY_SECONDS


def _after_leaving(port: int, request: bytes) -> float:
    """Only one query may run, so the next is refused until this one has stopped."""
    with Connection(port) as other:

        def status_of_another() -> int:
            uncached = {"filter": {"id": time.monotonic_ns()}, "limit": 0}
            return other.send(encode("POST", f"{API}/datasets/flights/query", uncached)).status

        with socket.create_connection((HOST, port)) as leaving:
            leaving.sendall(request)
            time.sleep(QUERY_SECONDS / 2)
            expect("the status of a query beside it", status_of_another(), 429)
        left = time.perf_counter()
        while status_of_another() == 429:
            time.sleep(0.001)
        return time.perf_counter() - left
