"""A leader and two followers that hold a ledger, and the clients that keep them busy."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Event

from harness.client import call
from harness.folders import scratch
from harness.home import API
from harness.nodes.ledger import Ledger
from harness.nodes.node import Node, node_on
from harness.nodes.store import seaweedfs

PAUSE_SECONDS = 0.03


@contextmanager
def three_nodes() -> Iterator[tuple[list[Node], Ledger]]:
    """The first is the leader."""
    with ExitStack() as stack:
        store = stack.enter_context(seaweedfs())
        ledger = Ledger(stack.enter_context(scratch("source")) / "source.sqlite")
        nodes = [stack.enter_context(node_on(store, f"node-{name}")) for name in "abc"]
        for node in nodes:
            node.configure({"follow_interval": "100ms"}, ledger.database)
        ledger.define_in(nodes[0].home)
        nodes[0].start(follows=False)
        for job in call(nodes[0].port, "GET", f"{API}/jobs")["jobs"]:
            call(nodes[0].port, "GET", f"{API}/jobs/{job['id']}?wait=true")
        for node in nodes[1:]:
            node.start(follows=True)
        yield nodes, ledger


@contextmanager
def clients(rounds: Sequence[Callable[[], object]]) -> Iterator[Callable[[], None]]:
    """Repeats each on a thread of its own. Gives a function that raises what any has raised."""
    done = Event()

    def repeat(one_round: Callable[[], object]) -> None:
        while not done.wait(PAUSE_SECONDS):
            one_round()

    with ThreadPoolExecutor(len(rounds)) as pool:
        running = [pool.submit(repeat, one_round) for one_round in rounds]

        def check() -> None:
            for client in running:
                if client.done():
                    client.result()

        try:
            yield check
        finally:
            done.set()
    check()
