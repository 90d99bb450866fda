"""Starts a home in which one file is harmed, and checks all that it serves."""

import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness.client import Connection, encode
from harness.errors import BenchError, WrongAnswerError, expect
from harness.harm.homes import DATASETS, HELD, QUEUED, UNBACKED, Original, Rows, rows_query
from harness.home import API, LivesetServer, binary, launch
from harness.process import free_port, run


def _folders(home: Path) -> set[Path]:
    """Of generations."""
    return {path for path in home.glob("*/*-[0-9]*") if path.is_dir()}


class Trial:
    def __init__(self, original: Original, home: Path, harmed: Path, seen: Counter[str]) -> None:
        self._original = original
        self._home = home
        self._harmed = harmed
        self._seen = seen
        self._expected = dict(original.rows)

    def run(self) -> None:
        folders = _folders(self._home)
        with self._started() as liveset:
            self._await_upload(liveset)
            self._check_rows(liveset)
            if self._original.has_backups or self._original.queued_job is None:
                expect("folders that were removed", folders - _folders(self._home), set())
            self._check_jobs(liveset)
            # It has the server mend what a start does not read: kept generations and their backups.
            subprocess.run([binary(), "--home", self._home, "check"], capture_output=True)
            self._publish_held(liveset)
            self._check_rows(liveset)
        if self._original.has_backups:
            self._lose_indexes()

    @contextmanager
    def _started(self) -> Iterator[LivesetServer]:
        """After a restore, if the start asks for one."""
        port = free_port()
        with ExitStack() as stack:
            try:
                process = stack.enter_context(launch(self._home, port))
            except BenchError as refusal:
                if "liveset restore" not in str(refusal):
                    raise
                self._seen["starts that asked for a restore"] += 1
                run([binary(), "--home", self._home, "restore"])
                process = stack.enter_context(launch(self._home, port))
            yield LivesetServer(self._home, port, process)

    def _is_catalog(self) -> bool:
        return self._harmed.name.startswith("catalog.sqlite")

    def _is_only_copy_of(self, dataset: str) -> bool:
        is_backed_up = self._original.has_backups and dataset != UNBACKED
        return not is_backed_up and str(self._harmed).startswith(f"indexes/{dataset}-")

    def _rows(self, liveset: LivesetServer, dataset: str) -> Rows | None:
        """None if it is refused."""
        request = encode("POST", f"{API}/datasets/{dataset}/query", rows_query(dataset))
        with Connection(liveset.port) as connection:
            reply = connection.send(request)
        return list(reply.json()["rows"]) if reply.status == 200 else None

    def _check_rows(self, liveset: LivesetServer) -> None:
        for dataset in DATASETS:
            rows = self._rows(liveset, dataset)
            read = ["customers", dataset] if dataset == "orders" else [dataset]
            lost = [key for key in read if self._is_only_copy_of(key)]
            if rows is None and lost:
                state = liveset.api("GET", f"/datasets/{lost[0]}")["state"]
                expect(f"the state of {lost[0]}", state, "damaged")
                self._seen["refusals by a damaged dataset with no backups"] += 1
            else:
                expect(f"rows of {dataset}", rows, self._expected[dataset])
                self._seen["whole datasets compared"] += 1

    def _await_upload(self, liveset: LivesetServer) -> None:
        if (number := self._original.queued_job) is None:
            return
        if any(job["id"] == number for job in liveset.api("GET", "/jobs")["jobs"]):
            job = liveset.api("GET", f"/jobs/{number}?wait=true")
            if job["state"] == "succeeded":
                self._expected[QUEUED] = self._original.queued_rows
                return
            if ".jobs" in self._harmed.parts:
                expect("the job says why", "send its rows again" in job["error"]["message"], True)
                self._seen["uploads lost, with their jobs failed"] += 1
                return
            may_be_lost = self._is_only_copy_of(QUEUED) and job["resumable"]
        else:
            may_be_lost = self._is_catalog() and ".jobs" in liveset.process.log.read_text()
        is_kept = any((self._home / "indexes" / ".jobs").iterdir())
        expect("the upload is kept and reported", may_be_lost and is_kept, True)
        self._seen["uploads kept and reported, but not run"] += 1

    def _check_jobs(self, liveset: LivesetServer) -> None:
        """A damaged catalog may lose a job's record, but no job changes its outcome."""
        original = self._original
        jobs = {job["id"]: job["state"] for job in liveset.api("GET", "/jobs?limit=1000")["jobs"]}
        jobs.pop(original.queued_job, None)
        expect("the held job", jobs.pop(original.held_job, None), "held")
        expect("the other jobs", set(jobs.values()) - {"succeeded"}, set())
        if len(jobs) < len(original.earlier) + 1:
            expect("jobs are lost only with the catalog", self._is_catalog(), True)
            self._seen["starts with a part of the jobs' history lost"] += 1

    def _publish_held(self, liveset: LivesetServer) -> None:
        number = self._original.held_job
        job = liveset.api("POST", f"/jobs/{number}/publish?wait=true")
        if job["state"] == "succeeded":
            self._expected[HELD] = self._original.held_rows
        elif self._harmed.parts[1] == f"{HELD}-{number}" and job["error"]["code"] == "damaged":
            self._seen["held generations lost, saying so"] += 1
        else:
            raise WrongAnswerError(f"the held job is {job['state']}: {job['error']}")

    def _lose_indexes(self) -> None:
        """The backups and the publication must be whole again by now."""
        shutil.rmtree(self._home / "indexes")
        run([binary(), "--home", self._home, "restore"])
        with self._started() as liveset:
            for dataset in DATASETS:
                expected = None if dataset == UNBACKED else self._expected[dataset]
                expect(f"restored rows of {dataset}", self._rows(liveset, dataset), expected)
            liveset.succeeded(liveset.api("POST", "/datasets/orders/rollback?wait=true"))
            expect("rows rolled back", self._rows(liveset, "orders"), self._original.orders_before)
