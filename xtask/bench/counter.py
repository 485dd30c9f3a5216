"""Runs clients against the server that only counts."""

import http.client
import json
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from measure import Command, Run, Setup, expect_rows, run
from workloads import Workload


@dataclass(frozen=True)
class Counter:
    setup: Setup
    environment: dict[str, str]

    def run(
        self, command: Command, rows: int, feed: Callable[[IO[bytes]], None] | None = None
    ) -> Run:
        """Runs a client with a new state folder, and checks that all its rows arrived once."""
        with self.setup.folder() as state:
            result = run(command, {**self.environment, "BRICKSINK_STATE_DIR": str(state)}, feed)
        superseded = json.loads(result.stdout or "{}").get("superseded", 0)
        expect_rows(str(command[0]), self.take_rows() + superseded, rows)
        return result

    def best(
        self, command: Command, rows: int, feed: Callable[[IO[bytes]], None] | None = None
    ) -> Run:
        return self.setup.best(lambda: self.run(command, rows, feed))

    def load_command(self, workload: Workload, *more: str) -> Command:
        return [
            self.setup.programs / "bricksink",
            "load",
            "--json",
            f"--table={workload.table}",
            *more,
        ]

    def take_rows(self) -> int:
        """The rows that arrived since the last call."""
        return self._post("take-rows")

    def set_down(self, is_down: bool) -> None:
        self._post(f"down/{json.dumps(is_down)}")

    def _post(self, action: str) -> int:
        address = urlsplit(self.environment["DATABRICKS_HOST"]).netloc
        with closing(http.client.HTTPConnection(address)) as connection:
            connection.request("POST", f"/counter/{action}")
            return int(json.load(connection.getresponse()))


@contextmanager
def counting(
    setup: Setup,
    workload: Workload,
    ack_delay_ms: int = 0,
    keep: Path | None = None,
    results: Sequence[Path] = (),
) -> Iterator[Counter]:
    command: Command = [
        setup.programs / "counter",
        workload.columns,
        f"--ack-delay-ms={ack_delay_ms}",
        *([f"--keep={keep}"] if keep else []),
        *(f"--result={file}" for file in results),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield Counter(setup, json.loads(server.stdout.readline()))
        finally:
            server.kill()
