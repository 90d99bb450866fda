"""Times the flights page under a role's filter and the audit, against that filter in the query.

Exits with 1 if the two give different answers. A missed target is only reported.
"""

import argparse
import hmac
import json
import sys
import time
from base64 import urlsafe_b64encode
from statistics import median

from harness.client import Json, encode
from harness.data import flights
from harness.errors import expect
from harness.folders import scratch
from harness.home import API, binary, launch, write_config
from harness.page_reference import page_reference
from harness.process import free_port, run
from harness.suite import Scorecard, run_whole
from harness.systems.liveset import page_query
from harness.timing import timed_pages

SECRET = "a-secret-that-only-this-benchmark-uses"
READ_TOKEN = "a-token-that-only-this-benchmark-uses"
GRANTED = {"tailnum": {"gte": "N2", "lt": "N8"}}
ROUNDS = 5


def member_token() -> str:
    def encoded(part: bytes) -> str:
        return urlsafe_b64encode(part).decode().rstrip("=")

    claims = {"sub": "clerk", "roles": ["clerks"], "exp": int(time.time()) + 3600}
    parts = [{"alg": "HS256", "typ": "JWT"}, claims]
    signed = ".".join(encoded(json.dumps(part).encode()) for part in parts)
    return f"{signed}.{encoded(hmac.digest(SECRET.encode(), signed.encode(), 'sha256'))}"


def requests(token: str, more_filter: Json) -> list[bytes]:
    headers = {"Authorization": f"Bearer {token}"}
    queries = [page_query(page) for page in page_reference().pages]
    bodies = [query | {"filter": query["filter"] | more_filter} for query in queries]
    return [
        encode("POST", f"{API}/datasets/flights/query", body, headers=headers) for body in bodies
    ]


def work(card: Scorecard, _: argparse.Namespace) -> None:
    table = flights()
    definition = {"key": table.key, "cache": False, "attributes": table.columns}
    auth = {"admin_token": SECRET[::-1], "read_token": READ_TOKEN, "jwt_secret": SECRET}
    roles = {"roles": {"clerks": {"datasets": {"flights": {"filter": GRANTED}}}}}
    with scratch("plain") as plain, scratch("roles") as guarded:
        write_config(plain, "liveset", {"auth": auth})
        write_config(guarded, "liveset", {"auth": auth | roles, "audit": {"file": "audit.jsonl"}})
        for home in (plain, guarded):
            write_config(home, "datasets/flights", definition | {"source": {"file": table.path}})
            run([binary(), "--home", home, "load", "flights"])
        sides = [
            (free_port(), requests(READ_TOKEN, GRANTED)),
            (free_port(), requests(member_token(), {})),
        ]
        with launch(plain, sides[0][0]), launch(guarded, sides[1][0]):
            warm_up, *rounds = [[timed_pages(*side) for side in sides] for _ in range(ROUNDS + 1)]
    for written, granted in [warm_up, *rounds]:
        expect("the role's answers", granted[1], written[1])
    card.at_most_times(
        card.record("page with a role and the audit, ms", median(one[1][0] for one in rounds)),
        1.15,
        card.record("page with the filter in the query, ms", median(one[0][0] for one in rounds)),
    )


if __name__ == "__main__":
    sys.exit(run_whole("access", argparse.ArgumentParser(description=__doc__), work))
