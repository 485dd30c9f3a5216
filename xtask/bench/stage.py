"""`bricksink stage` beside the tools that people use to turn records into Parquet."""

import json
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from measure import MB, Run, Setup, expect_rows, report, run, start_table
from workloads import Workload

PEERS = {"duckdb": "DuckDB", "polars": "Polars", "pyarrow": "pyarrow"}
FINISHED_WITH_REJECTS = 3


@dataclass(frozen=True)
class Contest:
    """An input, and how it is timed."""

    workload: Workload
    # Those that can read it.
    peers: Sequence[str] = tuple(PEERS)
    # How many of its records are bad.
    rejects: int = 0
    # Whether bricksink reads a pipe. The peers still get the file.
    is_piped: bool = False
    # Whether the peers' start counts too, because it is nearly all that there is to time.
    counts_start: bool = False


@dataclass(frozen=True, order=True)
class Result:
    best: Run
    written: int
    program: str


def compare(setup: Setup, workloads: list[Workload]) -> None:
    start_results("Staging")
    for workload in workloads:
        contest = Contest(workload)
        ours = with_bricksink(setup, contest)
        for result in (ours, *with_peers(setup, contest)):
            report_result(workload, result, ours)


def start_results(title: str) -> None:
    start_table(title, "Parquet MB", "Time / bricksink's")


def report_result(workload: Workload, result: Result, ours: Result) -> None:
    cells = [f"{result.written / MB:.1f}", f"{result.best.seconds / ours.best.seconds:.2f}"]
    report(workload.name, result.program, workload.size, result.best, *cells)


def with_bricksink(setup: Setup, contest: Contest) -> Result:
    """The best run, and the most bytes that any run wrote."""
    workload, written = contest.workload, []

    def feed(stdin: IO[bytes]) -> None:
        with workload.records.open("rb") as records:
            shutil.copyfileobj(records, stdin, 1 << 20)

    def once() -> Run:
        with setup.folder() as out, setup.folder() as state:
            source = "-" if contest.is_piped else workload.records
            options = ["--columns", workload.columns.read_text(), "--out", str(out), "--json"]
            result = run(
                [setup.programs / "bricksink", "stage", source, *options],
                {"BRICKSINK_STATE_DIR": str(state)},
                feed if contest.is_piped else None,
                status=FINISHED_WITH_REJECTS if contest.rejects else 0,
            )
            delivered = json.loads(result.stdout)["delivered"]
            expect_rows("bricksink", delivered, workload.rows - contest.rejects)
            written.append(sum(file.stat().st_size for file in out.rglob("*.parquet")))
            return result

    return Result(setup.best(once), max(written), "bricksink")


def with_peers(setup: Setup, contest: Contest) -> list[Result]:
    return [with_peer(setup, contest, peer) for peer in contest.peers]


def with_peer(setup: Setup, contest: Contest, peer: str) -> Result:
    workload = contest.workload
    with setup.folder() as out:
        script, target = Path(__file__).with_name("peers.py"), out / "out.parquet"
        files = [workload.records, workload.columns, target]
        options = [f"--runs={1 if contest.counts_start else setup.runs}"]
        options += ["--skip-bad"] if contest.rejects else []

        def once() -> Run:
            return run([sys.executable, script, peer, *files, *options])

        whole = setup.best(once) if contest.counts_start else once()
        timed = json.loads(whole.stdout)
        # A peer that skips bad records leaves a row of nulls for each.
        expect_rows(peer, timed.pop("rows"), workload.rows)
        best = whole if contest.counts_start else replace(whole, **timed)
        return Result(best, target.stat().st_size, PEERS[peer])
