"""`bricksink put` beside DuckDB's partitioned COPY: JSON Lines in, gzipped JSON Lines out."""

import json
import sys
from dataclasses import replace
from pathlib import Path

from counter import counting
from measure import MB, Run, Setup, expect_rows, report, run, start_table
from workloads import Workload

# bricksink's template, and the same partitions as a DuckDB expression.
PARTITIONS = {
    "events": ("{_time:%Y-%m-%d}-{kind}", "strftime(ts, '%Y-%m-%d') || '-' || kind"),
    "logs": ("{_time:%Y-%m-%d}-{service}", "strftime(ts, '%Y-%m-%d') || '-' || service"),
    "wide": ("{_time:%Y-%m-%d-%H-%M}", "strftime(ts, '%Y-%m-%d-%H-%M')"),
}
MANY_PARTITIONS = 10_000
PEER = Path(__file__).with_name("put_peer.py")

Result = tuple[Run, list[int]]


def compare(setup: Setup, workloads: list[Workload]) -> None:
    start_table("Partitioned gzip JSON", "Files", "Files' MB", "Time / bricksink's")
    for workload in workloads:
        partition = f"--partition={PARTITIONS[workload.name][0]}"
        ours = with_bricksink(setup, workload, workload.records, partition)
        results = {
            "bricksink": ours,
            "bricksink, normal level": with_bricksink(
                setup, workload, workload.records, partition, "--compression-level=normal"
            ),
            "DuckDB": with_peer(setup, workload),
        }
        for program, (best, sizes) in results.items():
            cells = [f"{len(sizes)}", f"{sum(sizes) / MB:.1f}"]
            ratio = f"{best.seconds / ours[0].seconds:.2f}"
            report(workload.name, program, workload.size, best, *cells, ratio)

    start_table(f"{MANY_PARTITIONS:,} interleaved partitions", "Files", "Files' MB")
    with setup.folder() as folder:
        workload, records = workloads[0], folder / "interleaved.jsonl"
        with workload.records.open("rb") as lines, records.open("wb") as out:
            for number, line in enumerate(lines):
                out.write(b'{"p":%d,%s' % (number % MANY_PARTITIONS, line[1:]))
        best, sizes = with_bricksink(replace(setup, runs=1), workload, records, "--partition={p}")
        size = records.stat().st_size
        report(workload.name, "bricksink", size, best, f"{len(sizes)}", f"{sum(sizes) / MB:.1f}")


def with_bricksink(setup: Setup, workload: Workload, records: Path, *more: str) -> Result:
    sizes: list[int] = []

    def once() -> Run:
        with setup.folder() as folder, counting(setup, workload, keep=folder / "out") as counter:
            options = ["--to=/Volumes/c/s/v", "--time-field=ts", *more]
            settings = {**counter.environment, "BRICKSINK_STATE_DIR": str(folder / "state")}
            result = run([setup.programs / "bricksink", "put", records, *options], settings)
            sizes[:] = checked_sizes("bricksink", folder / "out", workload)
            return result

    return setup.best(once), sizes


def with_peer(setup: Setup, workload: Workload) -> Result:
    with setup.folder() as folder:
        expression = PARTITIONS[workload.name][1]
        files = [workload.records, workload.columns, folder / "out"]
        whole = run([sys.executable, PEER, "copy", *files, expression, f"--runs={setup.runs}"])
        sizes = checked_sizes("DuckDB", folder / "out", workload)
        return replace(whole, **json.loads(whole.stdout)), sizes


def checked_sizes(who: str, folder: Path, workload: Workload) -> list[int]:
    for found in json.loads(run([sys.executable, PEER, "count", folder]).stdout):
        expect_rows(who, found, workload.rows)
    return [file.stat().st_size for file in folder.rglob("*.gz")]
