"""`bricksink export` from a server that has the result ready, beside DuckDB from memory."""

import json
import sys
from dataclasses import replace
from pathlib import Path

from counter import counting
from measure import MB, Command, Run, Setup, report, run, start_table
from workloads import Workload

FORMATS = ["jsonl", "csv", "parquet"]


def compare(setup: Setup, workloads: list[Workload]) -> None:
    start_table("Exporting", "File MB", "Time / bricksink's")
    for workload in workloads:
        with setup.folder() as folder:
            files = staged(setup, workload, folder)
            for extension in FORMATS:
                out = folder / f"out.{extension}"
                results = {
                    "bricksink": (with_bricksink(setup, workload, files, out), out.stat().st_size),
                    "DuckDB": (with_duckdb(setup, files, out), out.stat().st_size),
                }
                for program, (best, size) in results.items():
                    ratio = best.seconds / results["bricksink"][0].seconds
                    cells = [f"{size / MB:.1f}", f"{ratio:.2f}"]
                    report(f"{workload.name}, {extension}", program, workload.size, best, *cells)


def staged(setup: Setup, workload: Workload, folder: Path) -> list[Path]:
    """The workload as Parquet files."""
    options = ["--columns", workload.columns.read_text(), "--out", str(folder / "staged")]
    command: Command = [setup.programs / "bricksink", "stage", workload.records]
    run([*command, *options], {"BRICKSINK_STATE_DIR": str(folder / "state")})
    return sorted(folder.glob("staged/*.parquet"))


def with_bricksink(setup: Setup, workload: Workload, files: list[Path], out: Path) -> Run:
    # `export` fails unless it has written as many rows as the server announced.
    with counting(setup, workload, results=files) as counter:
        flags = [f"--table={workload.table}", f"--out={out}", "--overwrite"]
        return counter.best([setup.programs / "bricksink", "export", *flags], 0)


def with_duckdb(setup: Setup, files: list[Path], out: Path) -> Run:
    script = Path(__file__).with_name("duckdb_peer.py")
    whole = run([sys.executable, script, "export", *files, f"--out={out}", f"--runs={setup.runs}"])
    return replace(whole, **json.loads(whole.stdout))
