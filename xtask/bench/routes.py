"""Every route with every form of input, inference, and the library."""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from counter import counting
from export import staged
from load import pour
from measure import MB, Command, Setup, expect_rows, report, run, start_table
from shapes import EVENTS, ORDERS, Inputs, lines, order
from workloads import Workload, event

FORMS: dict[str, Callable[[Inputs], Workload]] = {
    "JSON Lines": lambda it: it.json_lines(EVENTS, lines(event)),
    "JSON array": Inputs.json_array,
    "CSV": lambda it: it.csv(ORDERS, order),
    "gzip": Inputs.gzip,
    "Parquet": Inputs.parquet,
    "stdin": lambda it: it.json_lines(EVENTS, lines(event)),
    "ten records": lambda it: it.json_lines(EVENTS, islice(lines(event), 10)),
}
LOAD = ["load", "--table=main.default.columns"]
ROUTES = {
    "append": LOAD,
    "merge": [*LOAD, "--mode=merge", "--key=id"],
    "Zerobus protobuf": [*LOAD, "--via=zerobus"],
    "Zerobus JSON": [*LOAD, "--via=zerobus", "--encoding=json"],
    "Zerobus Arrow": [*LOAD, "--via=zerobus", "--encoding=arrow"],
    "put": ["put", "--to=/Volumes/main/default/staging/events"],
}


def compare(setup: Setup, megabytes: float) -> None:
    print(f"\n## Seconds by route and input\n\n| Input | MB | {' | '.join(ROUTES)} | Peak MB |")
    print(f"|---|{'--:|' * (len(ROUTES) + 2)}")
    for form, write in FORMS.items():
        with setup.folder() as folder:
            workload, runs = write(Inputs(folder, megabytes)), []
            feed = partial(pour, workload) if form == "stdin" else None
            for route, flags in ROUTES.items():
                source = "-" if feed else workload.records
                command: Command = [setup.programs / "bricksink", *flags, "--json", source]
                # The counter reads the rows of Parquet only, so it stores other files instead.
                keeps = route == "put"
                with counting(setup, workload, keep=folder / "kept" if keeps else None) as counter:
                    runs.append(counter.best(command, 0 if keeps else workload.rows, feed))
                expect_rows(route, json.loads(runs[-1].stdout)["delivered"], workload.rows)
            seconds = " | ".join(f"{it.seconds:.3f}" for it in runs)
            peak = max(it.peak_bytes for it in runs)
            size = workload.size / MB
            print(f"| {form} | {size:.3g} | {seconds} | {peak / MB:.0f} |", flush=True)


def infer(setup: Setup, workloads: list[Workload]) -> None:
    """Both programs read the whole file for its types, and then again to convert it."""
    start_table("Inferring columns, then converting", "Time / bricksink's")
    for workload in workloads:
        with counting(setup, workload) as counter:
            flags = ["--table=main.default.new", "--create", "--dry-run", "--json"]
            ours = counter.best([setup.programs / "bricksink", "load", workload.records, *flags], 0)
        script = Path(__file__).with_name("duckdb_peer.py")
        whole = run([sys.executable, script, "infer", workload.records, f"--runs={setup.runs}"])
        theirs = replace(whole, **json.loads(whole.stdout))
        for program, best in ("bricksink", ours), ("DuckDB", theirs):
            ratio = f"{best.seconds / ours.seconds:.2f}"
            report(workload.name, program, workload.size, best, ratio)


def push(setup: Setup, workloads: list[Workload]) -> None:
    """Reading the input into memory first counts in the CPU time and the peak, but not the time."""
    start_table("The library, through the spool")
    for workload in workloads:
        with setup.folder() as folder, counting(setup, workload) as counter:
            feeds: dict[str, Command] = {
                "Arrow batches": ["arrow", *staged(setup, workload, folder)]
            }
            if workload.name == "events":
                feeds["serde structs"] = ["structs", workload.records]
            for name, arguments in feeds.items():
                command: Command = [setup.programs / "pusher", workload.table, *arguments]
                runs = [counter.run(command, workload.rows) for _ in range(setup.runs)]
                best = min(replace(it, **json.loads(it.stdout)) for it in runs)
                report(workload.name, name, workload.size, best)
