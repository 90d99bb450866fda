"""The flights page alone, and while four clients ask the dearest analytic question."""

from contextlib import ExitStack

from harness.analytics import stores
from harness.analytics.questions import QUESTIONS
from harness.data import flights, groupby
from harness.folders import scratch
from harness.home import write_config
from harness.page_reference import page_reference
from harness.suite import Scorecard
from harness.systems.liveset import Liveset
from harness.timing import Dashboard, percentile, traffic

DEAREST = next(question for question in QUESTIONS if question.name == "six-keys")
CLIENTS = 4
MOST_SLOWDOWN = 10


def measure(card: Scorecard, rows: int) -> None:
    table = groupby(rows)
    system = Liveset(flights())
    with ExitStack() as stack:
        home = stack.enter_context(scratch("liveset"))
        source = {"source": {"file": table.path}, "attributes": table.columns}
        write_config(home, f"datasets/{table.name}", {"key": table.key, "cache": False} | source)
        system.start(stack, home)
        dashboard = Dashboard(system, page_reference().pages)
        dashboard.warm_up()
        idle = dashboard.latencies()

        dear = [(None, stores.Liveset(table, home).request(DEAREST))]
        with ExitStack() as clients:
            answered = [clients.enter_context(traffic(system.port, dear)) for _ in range(CLIENTS)]
            busy = dashboard.latencies()
    for replies in answered:
        for _, reply in replies:
            reply.content()
    card.record("fairness: page beside dear questions, p50, ms", percentile(busy, 50))
    alone = card.record("fairness: page alone, p99, ms", percentile(idle, 99))
    beside = card.record("fairness: page beside dear questions, p99, ms", percentile(busy, 99))
    card.at_most_times(beside, MOST_SLOWDOWN, alone)
