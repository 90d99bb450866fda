"""Kills, pauses, cuts off and promotes three nodes, while clients write to and read from each."""

import random
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http.client import HTTPException

from harness.errors import BenchError, WrongAnswerError, expect
from harness.nodes.ledger import Ledger
from harness.nodes.node import Node, ask, wait_for
from harness.nodes.store import Mood
from harness.nodes.trio import clients, three_nodes
from harness.suite import Scorecard

CUTS: tuple[Mood, ...] = ("down", "loses a reply", "delays a write")
FAULTS = ("kill", "pause", "promote", *CUTS)


class Trial:
    def __init__(self, nodes: list[Node], ledger: Ledger, seed: int) -> None:
        self.nodes = nodes
        self.ledger = ledger
        self.leader = nodes[0]
        self.unchallenged: Node | None = self.leader
        """The leader, except while another is being promoted."""
        self.draw = random.Random(seed)
        self.counts: Counter[str] = Counter()
        self.successes: Counter[str] = Counter()
        self.latest: dict[str, int] = {node.name: 0 for node in nodes}

    def write(self, node: Node) -> None:
        """Every node is sent loads all the time, so a former leader gets its chance."""
        with suppress(OSError, HTTPException):
            self.successes[node.name] += self.ledger.write(node.port)

    def read(self, node: Node) -> None:
        turns = node.turns
        try:
            answer = self.ledger.read(node.port)
            if answer.status == 503 and "has taken over" in answer.body["error"]["message"]:
                is_leader = node is self.unchallenged and turns == node.turns
                expect("the leader was said to be replaced", is_leader, False)
                return
            expect(f"{node.name}'s status, with {answer.body}", answer.status, 200)
            if answer.publication < self.latest[node.name]:
                raise WrongAnswerError(f"{node.name} went back to {answer.publication}")
            self.latest[node.name] = answer.publication
        except (OSError, HTTPException) as error:
            if turns % 2 == 1 and turns == node.turns:
                raise BenchError(f"{node.name} is up, and gave no answer: {error}") from error

    def read_newest(self, node: Node) -> None:
        with suppress(OSError, HTTPException):
            answer = self.ledger.read(node.port, after=max(self.latest.values()))
            if answer.status != 200:
                expect(f"{node.name}'s refusal", answer.body["error"]["code"], "behind")

    def promote_another(self) -> None:
        successor = self.draw.choice([node for node in self.nodes if node is not self.leader])
        self.unchallenged = None
        answer = ask(successor.port, "POST", "/promote", {})
        expect(f"the promotion's status, with {answer.body}", answer.status, 200)
        self.leader = self.unchallenged = successor
        self.counts["promotions"] += 1

    def strike(self, fault: str) -> None:
        former = self.leader
        needs_leader = fault not in ("kill", "pause", "down") or self.draw.random() < 0.5
        victim = former if needs_leader else self.draw.choice(self.nodes)
        fails_over = victim is former and (fault == "promote" or self.draw.random() < 0.5)
        self.counts[fault] += 1
        time.sleep(self.draw.random() * 0.2)
        if fault == "kill":
            victim.stop(signal.SIGKILL)
        elif fault == "pause":
            victim.send(signal.SIGSTOP)
        for cut in CUTS:
            if fault == cut:
                victim.link.mood = cut
                wait_for("a publication to be written", lambda: victim.link.mood == "down")

        time.sleep(self.draw.random() * 0.5)
        if fails_over:
            self.promote_another()
            time.sleep(self.draw.random() * 1.5)

        victim.link.mood = "sound"
        if fault == "pause":
            victim.send(signal.SIGCONT)
        if fails_over and fault != "kill":
            time.sleep(0.6)
            victim.stop(self.draw.choice([signal.SIGKILL, signal.SIGTERM]))
        if victim.turns % 2 == 0:
            victim.start(follows=victim is not self.leader)

    def await_recovery(self, check_clients: Callable[[], None]) -> None:
        before = self.successes[self.leader.name]

        def has_loaded() -> bool:
            check_clients()
            return self.successes[self.leader.name] > before

        wait_for(f"{self.leader.name} to load again", has_loaded)
        for node in self.nodes:
            node.catch_up_with(self.leader)


def measure(card: Scorecard, faults: int, seed: int) -> None:
    with three_nodes() as (nodes, ledger):
        trial = Trial(nodes, ledger, seed)
        roles = (trial.write, trial.read, trial.read_newest)
        with clients([partial(role, node) for role in roles for node in nodes]) as check_clients:
            for position in range(faults):
                trial.strike(FAULTS[position % len(FAULTS)])
                trial.await_recovery(check_clients)
        for node in nodes:
            node.catch_up_with(trial.leader)
            trial.read(node)
    card.record("failover: faults", faults)
    card.record("failover: promotions", trial.counts["promotions"])
    card.record("failover: jobs that succeeded", len(ledger.jobs))
    card.record("failover: answers checked", ledger.answers)
