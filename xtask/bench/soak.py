"""Runs a service under a light load and repeated outages, and watches what it holds on to.

Three pipelines cover the three sinks: HTTP into a table, HTTP through Zerobus, and watched files
into a volume. It fails if a record is missing, or if memory, file handles, threads or disk grow.
It needs Linux, whose /proc it reads.
"""

import argparse
import gzip
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

RECORDS_A_SECOND = 100
CYCLE_SECONDS, OUTAGE_SECONDS = 60, 20
IDLE_SECONDS = 30
KEPT_LOG_FILES = 3
CONFIG = """
[defaults]
flush_interval = "5s"
retry_interval = "2s"
default_schema = "main.default"
[sources]
copy = {{ type = "http", listen = "127.0.0.1:{copy}" }}
stream = {{ type = "http", listen = "127.0.0.1:{stream}" }}
logs = {{ type = "files", inputs = ["logs"] }}
[sinks]
copy = {{ type = "table", table = "copied" }}
stream = {{ type = "zerobus", table = "streamed", exactly_once = true }}
logs = {{ type = "files", to = "/Volumes/main/default/staging/logs", max_file_age = "10s" }}
[pipelines]
copy = {{ source = "copy", sink = "copy", add_system = {{ loaded_at = "time" }} }}
stream = {{ source = "stream", sink = "stream" }}
logs = {{ source = "logs", sink = "logs" }}
"""
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Usage(NamedTuple):
    memory_mb: float
    handles: float
    threads: float
    disk_mb: float
    largest_journal_mb: float


# How far the last third's median may stand above the middle third's. The first third warms up.
SLACK = {"memory_mb": 5, "handles": 4, "threads": 4, "disk_mb": 0.25}
# A journal grows by 1 MiB and is then rewritten, so it has a ceiling instead of a level.
JOURNALS, JOURNAL_CEILING_MB = ("journal", "manifest"), 1.2


def call(url: str, body: bytes | None = None, headers: Mapping[str, str] | None = None) -> bytes:
    with DIRECT.open(urllib.request.Request(url, body, dict(headers or {})), timeout=60) as answer:
        return bytes(answer.read())


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def running(command: list[Any], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def usage_of(pid: int, state: Path) -> Usage:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = dict(line.split(":", 1) for line in lines)
    listing = ["find", str(state), "-ignore_readdir_race", "-printf", r"%s %f\n"]
    found = subprocess.run(listing, capture_output=True, text=True).stdout
    sizes = [(int(size) / 1e6, name) for size, name in map(str.split, found.splitlines())]
    return Usage(
        memory_mb=int(status["VmRSS"].split()[0]) * 1024 / 1e6,
        handles=len(list(Path(f"/proc/{pid}/fd").iterdir())),
        threads=int(status["Threads"]),
        disk_mb=sum(size for size, name in sizes if name not in JOURNALS),
        largest_journal_mb=max(size for size, name in sizes if name in JOURNALS),
    )


def median(samples: list[Usage]) -> Usage:
    return Usage(*(statistics.median(column) for column in zip(*samples, strict=True)))


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Soak:
    def __init__(self, programs: Path, folder: Path, workspace: dict[str, str]) -> None:
        self.programs, self.folder, self.workspace = programs, folder, workspace
        self.ports = {name: free_port() for name in ("copy", "stream", "monitor")}
        self.monitor = f"http://127.0.0.1:{self.ports['monitor']}"
        self.sent = 0

    def sql(self, statement: str) -> list[Any]:
        local: list[Any] = [self.programs / "bricksink-local", "sql", "--json", "--dir"]
        output = subprocess.check_output([*local, self.folder / "workspace", statement])
        return [json.loads(line) for line in output.splitlines()]

    def switch(self, fault: str) -> None:
        bearer = {"Authorization": f"Bearer {self.workspace['DATABRICKS_CLIENT_SECRET']}"}
        call(f"{self.workspace['DATABRICKS_HOST']}/local/v1/faults/{fault}", b"", bearer)

    def feed(self, cycle: int) -> None:
        """One second's records for each pipeline. Each cycle has a log file of its own."""
        ids = range(self.sent, self.sent + RECORDS_A_SECOND)
        body = "".join(json.dumps({"id": n, "note": f"{n:x}" * 20}) + "\n" for n in ids).encode()
        for name in ("copy", "stream"):
            call(f"http://127.0.0.1:{self.ports[name]}/", body, {"Idempotency-Key": str(self.sent)})
        with (self.folder / "logs" / f"{cycle}.jsonl").open("ab") as log:
            log.write(body)
        (self.folder / "logs" / f"{cycle - KEPT_LOG_FILES}.jsonl").unlink(missing_ok=True)
        self.sent += RECORDS_A_SECOND

    def wait_until_delivered(self) -> None:
        deadline, pipelines = time.monotonic() + 180, []
        while time.monotonic() < deadline:
            time.sleep(1)
            try:
                pipelines = json.loads(call(f"{self.monitor}/api/pipelines"))
            except OSError:
                continue
            if all(it["state"] == "running" and it["delivered"] == self.sent for it in pipelines):
                return
        found = [(it["name"], it["state"], it["delivered"], it["problem"]) for it in pipelines]
        sys.exit(f"{self.sent} records were sent, but: {found}")

    def load(self, pid: int, cycles: int) -> list[Usage]:
        """Gives each cycle's median, and prints it beside the cycle's peak."""
        print("| Minute | Memory MB | Handles | Threads | State MB | Largest journal MB |")
        print("|--:|--:|--:|--:|--:|--:|")
        medians = []
        for cycle in range(cycles):
            samples, start = [], time.monotonic()
            for second in range(CYCLE_SECONDS):
                if second in (10, 10 + OUTAGE_SECONDS):
                    self.switch("start_outage" if second == 10 else "end_outage")
                self.feed(cycle)
                if second % 5 == 0:
                    call(f"{self.monitor}/metrics")
                    samples.append(usage_of(pid, self.folder / "state"))
                time.sleep(max(0, start + second + 1 - time.monotonic()))
            medians.append(median(samples))
            pairs = zip(medians[-1], map(max, zip(*samples, strict=True)), strict=True)
            cells = [f"{round(usual, 2):g} (peak {round(peak, 2):g})" for usual, peak in pairs]
            print(f"| {cycle + 1} | {' | '.join(cells)} |", flush=True)
        return medians

    def check_destinations(self) -> None:
        for table in ("copied", "streamed"):
            counts = self.sql(f"SELECT count(*) AS n, count(DISTINCT id) AS ids FROM {table}")
            if counts != [{"n": self.sent, "ids": self.sent}]:
                sys.exit(f"{table} has {counts} for {self.sent} records")
        files = (self.folder / "workspace/volumes/main/default/staging/logs").rglob("*.gz")
        lines = (line for file in files for line in gzip.decompress(file.read_bytes()).splitlines())
        if sorted(json.loads(line)["id"] for line in lines) != list(range(self.sent)):
            sys.exit("the volume does not have each record once")
        print(f"\nEach of the three destinations has each of {self.sent:,} records once.")

    def run(self, minutes: int) -> None:
        for table in ("copied", "streamed"):
            self.sql(f"CREATE TABLE {table} (id BIGINT, note STRING, loaded_at TIMESTAMP)")
        (self.folder / "logs").mkdir()
        (self.folder / "pipelines.toml").write_text(CONFIG.format(**self.ports))
        command: list[Any] = [self.programs / "bricksink", "run", "pipelines.toml", "--quiet"]
        command += ["--state-dir", "state", "--monitor", str(self.ports["monitor"])]
        settings = {**self.workspace, "HOME": str(self.folder)}
        with running(command, cwd=self.folder, env=settings) as service:
            self.wait_until_delivered()
            medians = self.load(service.pid, minutes)
            self.wait_until_delivered()
            before = cpu_seconds(service.pid)
            time.sleep(IDLE_SECONDS)
            idle = (cpu_seconds(service.pid) - before) / IDLE_SECONDS
        self.check_destinations()
        print(f"Idle for {IDLE_SECONDS} s, the service used {idle:.2%} of one core.")
        third = minutes // 3
        middle, last = median(medians[-2 * third : -third]), median(medians[-third:])
        for name, slack in SLACK.items():
            was, now = getattr(middle, name), getattr(last, name)
            if now > was + slack:
                sys.exit(f"{name} grew from {was:.2f} to {now:.2f}")
        if max(usage.largest_journal_mb for usage in medians) > JOURNAL_CEILING_MB:
            sys.exit("a journal was not rewritten")
        if service.returncode != 0:
            sys.exit(f"the service ended with {service.returncode}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=Path("target/release"))
    parser.add_argument("--minutes", type=int, default=20, help="3 or more")
    options = parser.parse_args()
    if options.minutes < 3:
        parser.error("--minutes must be 3 or more")
    programs = options.programs.resolve()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        serve = [programs / "bricksink-local", "serve", "--json", "--dir", folder / "workspace"]
        with running(serve, stdout=subprocess.PIPE) as workspace:
            assert workspace.stdout
            Soak(programs, folder, json.loads(workspace.stdout.readline())).run(options.minutes)


if __name__ == "__main__":
    main()
