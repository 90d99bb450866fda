"""Legal requests that are made to take much memory or time, from many clients, during reloads."""

import json
import random
import socket
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event
from urllib.parse import urlencode

from harness.client import HOST, Connection, Json, Reply, encode
from harness.data import FLIGHT_COLUMNS, flights
from harness.errors import WrongAnswerError
from harness.folders import scratch
from harness.home import API
from harness.loads.checks import check_flights
from harness.suite import Scorecard
from harness.systems.liveset import Liveset

MEMORY_MB = 512
MOST_OF_BUDGET = 1.15
CLIENTS = 24
COLUMNS = [*FLIGHT_COLUMNS]
NUMBERS = [name for name, kind in FLIGHT_COLUMNS.items() if kind == "integer"]
REFUSALS = {(400, "limit_exceeded"), (429, "too_many_requests"), (503, "query_timeout")}


def _wide_groups(draws: random.Random) -> Json:
    limit = draws.choice([1, 1_000_000])
    groups = {f"g{n}": {"by": draws.sample(COLUMNS, 20), "limit": limit} for n in range(30)}
    return {"limit": 0, "groups": groups}


def _many_metrics(draws: random.Random) -> Json:
    function = draws.choice(["distinct", "median", "sum", "max"])
    metrics = [
        {"fn": function, "attribute": draws.choice(NUMBERS), "as": f"m{n}", "filter": {"day": n}}
        for n in range(200)
    ]
    group = {"by": ["id"], "metrics": metrics, "limit": draws.choice([1, 1_000_000])}
    return {"limit": 0, "groups": {"g": group}}


def _long_names(draws: random.Random) -> Json:
    metric = {"fn": "count", "as": "n" * draws.choice([1_000, 1_000_000])}
    return {"groups": {"g": {"by": ["id"], "metrics": [metric], "limit": 1_000_000}}}


def _long_lists(draws: random.Random) -> Json:
    values = [draws.randrange(400_000) for _ in range(draws.choice([2_000, 400_000]))]
    if draws.random() < 0.5:
        return {"filter": {"id": values}}
    return {"groups": {"g": {"by": ["id"], "having": {"id": values}}}}


def _far_page(draws: random.Random) -> Json:
    return {"sort": draws.sample(COLUMNS, 20), "offset": 300_000, "limit": 10_000}


def _new_ranges(draws: random.Random) -> Json:
    widths = {f"g{n}": f"bucket(id, {draws.randrange(1, 9_999)})" for n in range(200)}
    return {"groups": {name: {"by": [key], "limit": 1} for name, key in widths.items()}}


def _patterns(draws: random.Random) -> Json:
    patterns = ("%" + "_%" * draws.randrange(1, 499) for _ in range(900))
    return {"filter": {"$or": [{"tailnum": {"like": pattern}} for pattern in patterns]}}


QUERIES: Sequence[Callable[[random.Random], Json]] = (
    _wide_groups,
    _many_metrics,
    _long_names,
    _long_lists,
    _far_page,
    _new_ranges,
    _patterns,
)


def _request(draws: random.Random) -> bytes:
    route = draws.choice(["query"] * 7 + ["batch", "instantsearch", "export"])
    if route == "batch":
        queries = [{"dataset": "flights", "limit": 10_000, "offset": n} for n in range(200)]
        return encode("POST", f"{API}/query", {"queries": queries})
    if route == "instantsearch":
        search = {"indexName": "flights", "params": {"hitsPerPage": 10_000, "facets": ["*"]}}
        return encode("POST", f"{API}/instantsearch", {"requests": [search] * 10})
    if route == "export":
        query = json.dumps({"sort": draws.sample(COLUMNS, 3)})
        options = urlencode({"format": draws.choice(["csv", "parquet"]), "query": query})
        return encode("GET", f"{API}/datasets/flights/export?{options}")
    return encode("POST", f"{API}/datasets/flights/query", draws.choice(QUERIES)(draws))


def _outcome(reply: Reply) -> str:
    if reply.status == 200:
        return "answered"
    code = str(json.loads(reply.body)["error"]["code"])
    if (reply.status, code) not in REFUSALS:
        raise WrongAnswerError(f"HTTP {reply.status}: {reply.body[:300]!r}")
    return code


def _client(port: int, seed: str, done: Event) -> Counter[str]:
    draws = random.Random(seed)
    outcomes: Counter[str] = Counter()
    while not done.is_set():
        request = _request(draws)
        if draws.random() < 0.2:
            with socket.create_connection((HOST, port)) as leaving:
                leaving.sendall(request)
                time.sleep(draws.random())
            outcomes["left by the client"] += 1
            continue
        with Connection(port) as connection:
            outcomes[_outcome(connection.send(request))] += 1
    return outcomes


def measure(card: Scorecard, seconds: int, seed: int) -> None:
    system = Liveset(flights(), cache=True, server={"memory_mb": MEMORY_MB})
    done = Event()
    reloads = 0
    with ExitStack() as stack:
        system.start(stack, stack.enter_context(scratch("hostile")))
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [
                pool.submit(_client, system.port, f"{seed} {n}", done) for n in range(CLIENTS)
            ]
            try:
                deadline = time.monotonic() + seconds
                while time.monotonic() < deadline:
                    system.reload()
                    reloads += 1
            finally:
                done.set()
        outcomes: Counter[str] = sum((client.result() for client in clients), Counter())
        peak = system.server.peak_memory() / (1 << 20)
        check_flights(system)

    card.record("hostile: reloads", reloads)
    for outcome, count in sorted(outcomes.items()):
        card.record(f"hostile requests: {outcome}", count)
    card.at_most(card.record("hostile: peak memory, MiB", peak), MEMORY_MB * MOST_OF_BUDGET, "MiB")
