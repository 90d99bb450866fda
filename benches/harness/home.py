"""A Liveset home: its config files, and a server that owns it."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from harness.client import HOST, Connection, Json, Reply, call, encode
from harness.errors import BenchError
from harness.process import Server, answers, free_port, serve

API = "/api/v1"


def binary() -> Path:
    found = shutil.which(os.environ.get("LIVESET_BIN", ""))
    if found is None:
        raise BenchError("LIVESET_BIN does not name a program; benches/run builds one and sets it")
    return Path(found).resolve()


def _toml(value: Json) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_toml_pairs(value))} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)


def _toml_pairs(table: Mapping[str, Json]) -> list[str]:
    return [f"{_toml(key)} = {_toml(value)}" for key, value in table.items()]


def write_config(home: Path, name: str, table: Mapping[str, Json]) -> None:
    """Writes config/NAME.toml."""
    path = home / "config" / f"{name}.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(_toml_pairs(table)) + "\n")


def write_home(
    home: Path,
    datasets: Mapping[str, Mapping[str, Json]],
    connections: Mapping[str, str],
    server: Mapping[str, Json] | None = None,
    engines: Mapping[str, Json] | None = None,
) -> None:
    """Writes each dataset's definition and each connection's URL, with online loads for all."""
    settings = {
        "server": server or {},
        "engines": engines or {},
        "online_full_load": {"enabled": True, "datasets": ["*"]},
        "connections": {name: {"url": url} for name, url in connections.items()},
    }
    write_config(home, "liveset", settings)
    for key, definition in datasets.items():
        write_config(home, f"datasets/{key}", definition)


@dataclass(frozen=True)
class LivesetServer:
    home: Path
    port: int
    process: Server

    def api(self, method: str, path: str, body: Json = None) -> Json:
        """`path` follows /api/v1."""
        return call(self.port, method, API + path, body)

    def query(self, dataset: str, query: Mapping[str, Json]) -> Json:
        return self.api("POST", f"/datasets/{dataset}/query", query)

    def export(self, dataset: str, file_format: str, query: Json = None) -> Reply:
        options = urlencode({"format": file_format, "query": json.dumps(query or {})})
        with Connection(self.port) as connection:
            return connection.send(encode("GET", f"{API}/datasets/{dataset}/export?{options}"))

    def succeeded(self, job: Json) -> Json:
        """Waits for a job to end, and raises unless it succeeded."""
        while job["state"] in ("queued", "running"):
            job = self.api("GET", f"/jobs/{job['id']}?wait=true")
        if job["state"] != "succeeded":
            raise BenchError(f"job {job['id']} is {job['state']}: {job.get('error')}")
        return job

    def load(self, dataset: str, load: Mapping[str, Json] | None = None) -> Json:
        """Runs a load, by default a full one, and returns its job."""
        path = f"/datasets/{dataset}/loads?wait=true"
        return self.succeeded(self.api("POST", path, load or {"type": "full"}))


def launch(
    home: Path, port: int, *, wait: bool = True, program: Path | None = None
) -> AbstractContextManager[Server]:
    """Runs `liveset serve` for the length of the block. With `wait`, it is answering by then."""
    listen = f"{HOST}:{port}"
    command: list[str | Path] = [program or binary(), "--home", home, "serve", "--listen", listen]
    ready = answers(port, "/health") if wait else lambda: True
    return serve("liveset", command, cwd=home, ready=ready)


@contextmanager
def serve_home(
    home: Path, port: int | None = None, program: Path | None = None
) -> Iterator[LivesetServer]:
    """Serves a home for the length of the block, which starts once its first loads are live."""
    port = port or free_port()
    with launch(home, port, program=program) as process:
        server = LivesetServer(home, port, process)
        for job in server.api("GET", "/jobs")["jobs"]:
            server.succeeded(job)
        yield server
