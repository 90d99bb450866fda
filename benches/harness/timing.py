"""Timed requests and loads. Every answer is checked, always after the clock has stopped."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from statistics import median
from threading import Event
from typing import TypeVar

from harness.client import Connection, Json, Reply
from harness.errors import expect
from harness.page import Page
from harness.page_reference import page_reference
from harness.systems.base import System

PASSES = 3
PASS_BUDGET_SECONDS = 4
"""No further pass over the pages starts after this long."""
RELOAD_SECONDS = 8
PACE_SECONDS = 0.005
"""Under loads a page is sent at most this often, or a fast system would bury its stalls."""

Answered = list[tuple[Page, Reply]]
Label = TypeVar("Label")
Outcome = TypeVar("Outcome")


def timed(action: Callable[[], Outcome]) -> tuple[Outcome, float]:
    started = time.perf_counter()
    outcome = action()
    return outcome, time.perf_counter() - started


def seconds_of(action: Callable[[], object]) -> float:
    return timed(action)[1]


def timed_pages(port: int, requests: Sequence[bytes]) -> tuple[float, list[Json]]:
    """Liveset's median time for these queries in milliseconds, and what its answers show."""
    with Connection(port) as connection:
        replies = [connection.send(request) for request in requests]
    answers = [reply.json() for reply in replies]
    shown = [[one[part] for part in ("total", "rows", "facets", "metrics")] for one in answers]
    return median(reply.seconds for reply in replies) * 1000, shown


def percentile(samples: Sequence[float], percent: float) -> float:
    """By nearest rank."""
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]


@contextmanager
def traffic(
    port: int, requests: Sequence[tuple[Label, bytes]], pace: float = PACE_SECONDS
) -> Iterator[list[tuple[Label, Reply]]]:
    """One client sends `requests` round and round during the block. Its replies fill the list."""
    answered: list[tuple[Label, Reply]] = []
    done = Event()

    def ask(connection: Connection) -> None:
        for label, request in cycle(requests):
            reply = connection.send(request)
            answered.append((label, reply))
            if done.wait(max(0, pace - reply.seconds)):
                return

    with Connection(port) as connection, ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask, connection)
        try:
            yield answered
        finally:
            done.set()
        asking.result()


class Dashboard:
    """Asks one system, which holds flights, for pages."""

    def __init__(self, system: System, pages: Sequence[Page]) -> None:
        self.system = system
        self.requests = {page: system.page_request(page) for page in pages}

    def checked_ms(self, answered: Answered) -> list[float]:
        """The times of these replies, if all of them are right."""
        for page, reply in answered:
            answer = self.system.page_answer(reply.json())
            expect("sums in the answer", answer.statistics is not None, self.system.adds_up)
            page_reference().check(page, answer, self.system.table.rows)
        return [reply.seconds * 1000 for _, reply in answered]

    def one_pass(self) -> Answered:
        with Connection(self.system.port) as connection:
            return [(page, connection.send(request)) for page, request in self.requests.items()]

    def warm_up(self) -> None:
        deadline = time.monotonic() + self.system.warm_up_seconds
        with Connection(self.system.port) as connection:
            for request in cycle(self.requests.values()):
                connection.send(request).json()
                if time.monotonic() > deadline:
                    return

    def latencies(self) -> list[float]:
        """Milliseconds for each page, from one client."""
        answered: Answered = []
        deadline = time.monotonic() + PASS_BUDGET_SECONDS
        for _ in range(PASSES):
            answered += self.one_pass()
            if time.monotonic() > deadline:
                break
        return self.checked_ms(answered)

    def check_concurrently(self, clients: int) -> None:
        """Shares the pages among `clients` connections, and checks their answers."""
        pages = list(self.requests)

        def share(client: int) -> Answered:
            return Dashboard(self.system, pages[client::clients]).one_pass()

        with ThreadPoolExecutor(clients) as pool:
            shares = list(pool.map(share, range(clients)))
        for answered in shares:
            self.checked_ms(answered)

    def reloads(self, count: int) -> tuple[list[float], list[float]]:
        """Seconds for each of `count` reloads, and milliseconds for the first page after each."""
        seconds, firsts = [], []
        for page, request in list(self.requests.items())[:count]:
            with Connection(self.system.port) as connection:
                before = connection.send(request)
                seconds.append(seconds_of(self.system.reload))
                after = connection.send(request)
            firsts.append(self.checked_ms([(page, before), (page, after)])[1])
            self.system.check_row_count()
        return seconds, firsts

    def latencies_under_reloads(self) -> list[float]:
        """Milliseconds for each page while whole reloads follow one another."""
        deadline = time.monotonic() + RELOAD_SECONDS
        with traffic(self.system.port, list(self.requests.items())) as answered:
            while time.monotonic() < deadline:
                self.system.reload()
        return self.checked_ms(answered)
