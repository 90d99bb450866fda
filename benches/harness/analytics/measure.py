"""Times the questions, one table at a time. Answers are checked after the clock has stopped."""

import random
import sys
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from statistics import median

from harness.analytics import answers
from harness.analytics.question import Question
from harness.analytics.stores import ClickHouse, DuckDb, Liveset, Store
from harness.client import Connection, Reply
from harness.data import Table
from harness.errors import BenchError, noting_failure
from harness.folders import scratch
from harness.results import number
from harness.suite import Cell, Scorecard

STORES = (Liveset, DuckDb, ClickHouse)
RESTARTED = (Liveset, DuckDb)
"""The systems whose first times are measured."""
WARM_UPS = 2

Replies = dict[Store, list[Reply]]


@dataclass(frozen=True)
class Repeats:
    runs: int
    starts: int


@dataclass(frozen=True)
class Timing:
    """Of a question that every system answered alike. The times are medians, by system."""

    answer_rows: int
    warm_ms: Mapping[str, float]
    first_ms: Mapping[str, float]


def measure(
    card: Scorecard, questions: Sequence[Question], rows: int, repeats: Repeats
) -> dict[str, Timing]:
    """By the question's name. One that failed is left out, and is among the card's failures."""
    timings: dict[str, Timing] = {}
    set_up: dict[str, dict[str, Cell]] = {}
    for make_table in dict.fromkeys(question.table for question in questions):
        on_table = [question for question in questions if question.table is make_table]
        with noting_failure(card.failures, make_table.__name__), ExitStack() as folders:
            table = make_table(rows)
            card.record(f"{table.name}: rows", table.rows)
            stores = [kind(table, folders.enter_context(scratch(kind.name))) for kind in STORES]
            for store in stores:
                print(f"{table.name}: loading {store.name}", file=sys.stderr)
                with _naming(store):
                    version = store.load()
                set_up[store.name] = {"system": f"{store.name} {version}", "set-up": store.notes}
            timings |= _time_all(card, on_table, table, stores, repeats)
    card.tables["Set-up"] = list(set_up.values())
    return timings


def _time_all(
    card: Scorecard,
    questions: Sequence[Question],
    table: Table,
    stores: Sequence[Store],
    repeats: Repeats,
) -> dict[str, Timing]:
    restarted = [store for store in stores if isinstance(store, RESTARTED)]
    waiting: deque[tuple[Question, Replies]] = deque()
    for question in questions:
        with noting_failure(card.failures, question.name):
            waiting.append((question, _first_replies(question, restarted, repeats.starts)))

    timings = {}
    while waiting:
        with ExitStack() as servers:
            ports = {}
            for store in stores:
                with _naming(store):
                    ports[store] = servers.enter_context(store.started())
            while waiting:
                question, first = waiting.popleft()
                with noting_failure(card.failures, question.name):
                    warm = _interleaved_replies(question, ports, WARM_UPS + repeats.runs)
                    timings[question.name] = _checked_timing(question, table, first, warm)
                if question.name not in timings:
                    # The failure may have ended a server, so the rest get new ones.
                    break
    return timings


def _checked_timing(question: Question, table: Table, first: Replies, warm: Replies) -> Timing:
    given = {}
    for store in warm:
        with _naming(store):
            replies = warm[store] + first.get(store, [])
            given[store.name] = [store.answer(question, reply) for reply in replies]
    answers.check(question, table, given)

    warm_ms = {store.name: _median_ms(replies[WARM_UPS:]) for store, replies in warm.items()}
    first_ms = {store.name: _median_ms(replies) for store, replies in first.items()}
    times = ", ".join(f"{system} {number(ms)} ms" for system, ms in warm_ms.items())
    print(f"{question.name}: {times}", file=sys.stderr)
    return Timing(len(given[Liveset.name][0]), warm_ms, first_ms)


def _first_replies(question: Question, stores: Sequence[Store], starts: int) -> Replies:
    """Each is the only query of a new process, which has the machine to itself."""
    replies: Replies = defaultdict(list)
    for _ in range(starts):
        for store in stores:
            request = store.request(question)
            with _naming(store), store.started() as port, Connection(port) as connection:
                replies[store].append(connection.send(request))
    return replies


def _interleaved_replies(question: Question, ports: Mapping[Store, int], rounds: int) -> Replies:
    stores = list(ports)
    replies: Replies = {store: [] for store in stores}
    requests = {store: store.request(question) for store in stores}
    with ExitStack() as stack:
        connections = {}
        for store, port in ports.items():
            with _naming(store):
                connections[store] = stack.enter_context(Connection(port))
        # A seeded shuffle, so that no system always follows the same one.
        draws = random.Random(question.name)
        for _ in range(rounds):
            for store in draws.sample(stores, len(stores)):
                with _naming(store):
                    reply = connections[store].send(requests[store])
                    reply.content()
                replies[store].append(reply)
    return replies


def _median_ms(replies: Sequence[Reply]) -> float:
    return median(reply.seconds for reply in replies) * 1000


@contextmanager
def _naming(store: Store) -> Iterator[None]:
    """Says which system a failure in the block came from."""
    try:
        yield
    except (BenchError, OSError) as error:
        raise BenchError(f"{store.name}: {error}") from error
