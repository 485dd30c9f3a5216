"""`bricksink run` fed over HTTP. Each answer follows an fsync, and delivery goes on meanwhile."""

import json
import os
import statistics
import time
from dataclasses import replace
from functools import partial

from counter import counting
from measure import MB, Run, Setup, report, run, start_table
from service import serving, wait_for
from workloads import Workload

# Clients, records in a request, the most requests, and the load generator's other flags.
CASES = {
    "1 record, 1 client": (1, 1, 3000, []),
    "1 record, 64 clients": (64, 1, 100_000, []),
    "1 record, 64 clients, keys": (64, 1, 100_000, ["--keys"]),
    "100 records, 16 clients": (16, 100, 100_000, []),
    "5,000 records, 4 clients": (4, 5000, 100_000, []),
    "5,000 records, 4 clients, keys": (4, 5000, 100_000, ["--keys"]),
    "5,000 records, 4 clients, gzip": (4, 5000, 100_000, ["--gzip"]),
}
SOURCE = {"type": "http", "listen": "127.0.0.1:0"}


def compare(setup: Setup, workloads: list[Workload]) -> None:
    columns = ["Records/s", "Median ms", "99th percentile ms", "Seconds until all is delivered"]
    start_table("HTTP, until the last answer", *columns)
    for workload in workloads:
        for name in CASES:
            best = setup.best(partial(once, setup, workload, name))
            sent = json.loads(best.stdout)
            cells = [f"{sent[key]:.2f}" for key in ("median_ms", "p99_ms", "delivered")]
            rate = f"{sent['rows'] / best.seconds:,.0f}"
            report(workload.name, name, sent["bytes"], best, rate, *cells)
    print("\nCPU seconds and memory are those of bricksink, delivery included.", end=" ")
    print(
        f"On this disk, appending 100 bytes and syncing takes {sync_ms(setup, 100):.2f} ms,",
        end=" ",
    )
    print(f"and 1 MB takes {sync_ms(setup, int(MB)):.2f} ms.")


def once(setup: Setup, workload: Workload, case: str) -> Run:
    clients, records, requests, flags = CASES[case]
    sizes = [f"--clients={clients}", f"--records={records}", f"--requests={requests}"]
    sink = {"type": "table", "table": workload.table, "flush_interval": "100ms"}
    with counting(setup, workload) as counter, serving(counter, SOURCE, sink, "listening") as it:
        address = it.ready_line.split("http://")[1].split("/")[0]
        poster = run([setup.programs / "poster", address, workload.records, *sizes, *flags])
        sent = json.loads(poster.stdout)
        wait_for(counter, sent["rows"], pause=0.005)
        sent["delivered"] = sent["seconds"] + time.time() - sent["answered_at"]
        return replace(it.finish(sent["seconds"]), stdout=json.dumps(sent))


def sync_ms(setup: Setup, size: int) -> float:
    """The least that an answer can take."""
    times, data = [], os.urandom(size)
    with setup.folder() as folder, (folder / "log").open("wb", buffering=0) as log:
        for _ in range(100):
            start = time.perf_counter()
            log.write(data)
            os.fsync(log.fileno())
            times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000
