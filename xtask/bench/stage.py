"""`bricksink stage` beside the tools that people use to turn JSON Lines into Parquet."""

import json
import sys
from dataclasses import replace
from pathlib import Path

from measure import MB, Run, Setup, expect_rows, report, run, start_table
from workloads import Workload

PEERS = {"duckdb": "DuckDB", "polars": "Polars", "pyarrow": "pyarrow"}


def compare(setup: Setup, workloads: list[Workload]) -> None:
    start_table("Staging", "Parquet MB", "Time / bricksink's")
    for workload in workloads:
        results = {"bricksink": with_bricksink(setup, workload)}
        results |= {title: with_peer(setup, workload, peer) for peer, title in PEERS.items()}
        for program, (best, written) in results.items():
            ratio = best.seconds / results["bricksink"][0].seconds
            report(
                workload.name, program, workload.size, best, f"{written / MB:.1f}", f"{ratio:.2f}"
            )


def with_bricksink(setup: Setup, workload: Workload) -> tuple[Run, int]:
    """The best run, and the most bytes that any run wrote."""
    written = []

    def once() -> Run:
        with setup.folder() as out:
            options = ["--columns", workload.columns.read_text(), "--out", str(out), "--json"]
            result = run([setup.programs / "bricksink", "stage", workload.records, *options])
            expect_rows("bricksink", json.loads(result.stdout)["delivered"], workload.rows)
            written.append(sum(file.stat().st_size for file in out.rglob("*.parquet")))
            return result

    return setup.best(once), max(written)


def with_peer(setup: Setup, workload: Workload, peer: str) -> tuple[Run, int]:
    with setup.folder() as out:
        script, target = Path(__file__).with_name("peers.py"), out / "out.parquet"
        files = [workload.records, workload.columns, target]
        whole = run([sys.executable, script, peer, *files, f"--runs={setup.runs}"])
        timed = json.loads(whole.stdout)
        expect_rows(peer, timed.pop("rows"), workload.rows)
        return replace(whole, **timed), target.stat().st_size
