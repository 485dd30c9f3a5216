"""Runs `bricksink run` with one pipeline against the server that only counts."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from counter import Counter
from measure import Command, Run, expect_rows

PATIENCE_SECONDS = 120
Keys = Mapping[str, object]


@dataclass(frozen=True)
class Service:
    process: subprocess.Popen[bytes]
    # The line of its log that said it was ready.
    ready_line: str

    def finish(self, seconds: float) -> Run:
        peak = peak_in(Path(f"/proc/{self.process.pid}/status").read_text())
        self.process.terminate()
        usage = os.wait4(self.process.pid, 0)[2]
        return Run(seconds, usage.ru_utime + usage.ru_stime, peak, "")


@contextmanager
def serving(counter: Counter, source: Keys, sink: Keys, ready: str) -> Iterator[Service]:
    """Yields once a line of the log has the words `ready`."""
    pipeline: Keys = {"source": "in", "sink": "out"}
    tables = {"sources.in": source, "sinks.out": sink, "pipelines.bench": pipeline}
    with counter.setup.folder() as folder, (folder / "log").open("w") as log:
        with (folder / "pipelines.toml").open("w") as config:
            for name, keys in tables.items():
                lines = (f"{key} = {json.dumps(value)}" for key, value in keys.items())
                print(f"[{name}]", *lines, sep="\n", file=config)
        program = counter.setup.programs / "bricksink"
        command: Command = [program, "run", folder / "pipelines.toml"]
        places = {"BRICKSINK_STATE_DIR": str(folder / "state"), "HOME": str(folder)}
        with subprocess.Popen(command, env=counter.environment | places, stderr=log) as process:
            try:
                yield Service(process, wait_for_line(folder / "log", ready, process))
            finally:
                process.kill()


def wait_for_line(log: Path, words: str, process: subprocess.Popen[bytes]) -> str:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        for line in log.read_text().split("\n")[:-1]:
            if words in line:
                return line
        time.sleep(0.001)
    sys.exit(f"bricksink did not get ready:\n{log.read_text()}")


def wait_for(counter: Counter, rows: int, pause: float) -> None:
    arrived, deadline = 0, time.monotonic() + PATIENCE_SECONDS
    while (arrived := arrived + counter.take_rows()) < rows and time.monotonic() < deadline:
        time.sleep(pause)
    expect_rows("bricksink", arrived, rows)


def peak_in(status: str) -> int:
    """From Linux's /proc, because `wait4` counts the parent's memory at the fork as the child's."""
    return int(status.split("VmHWM:")[1].split()[0]) * 1024
