"""DuckDB's side of the `put` case: its own partitioned COPY, and counting what anyone wrote.

As in `peers.py`, only the best run of the work itself is timed.
"""

import argparse
import json
import shutil
import time
from itertools import islice
from pathlib import Path

import duckdb
from peers import typed_table


def copy(args: argparse.Namespace) -> object:
    db = typed_table(args.ddl.read_text())
    db.execute("SET enable_progress_bar=false; SET preserve_insertion_order=false")
    columns = {name: kind for name, kind, *_ in db.execute("DESCRIBE t").fetchall()}
    # Files keep whole records, so the fields that the table lacks are copied too.
    with args.source.open() as lines:
        fields = {name: "JSON" for line in islice(lines, 1000) for name in json.loads(line)}
    columns = {**fields, **columns}
    db.read_json(str(args.source), columns=columns, format="newline_delimited").create_view("input")
    statement = (
        f"COPY (SELECT *, {args.expression} AS part FROM input) TO '{args.target}' "
        "(FORMAT json, COMPRESSION gzip, FILE_EXTENSION 'json.gz', PARTITION_BY part)"
    )
    runs = []
    for _ in range(args.runs):
        shutil.rmtree(args.target, ignore_errors=True)
        wall, cpu = time.perf_counter(), time.process_time()
        db.execute(statement)
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return dict(zip(("seconds", "cpu_seconds"), min(runs), strict=True))


def count(args: argparse.Namespace) -> object:
    """The number of records, and of distinct ids."""
    db = duckdb.connect()
    db.execute("SET enable_progress_bar=false")
    records = db.read_json(f"{args.folder}/**/*.gz", columns={"id": "BIGINT"})
    return records.aggregate("count(*), count(DISTINCT id)").fetchall()[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    copying, counting = commands.add_parser("copy"), commands.add_parser("count")
    for name in ("source", "ddl", "target"):
        copying.add_argument(name, type=Path)
    copying.add_argument("expression")
    copying.add_argument("--runs", type=int, required=True)
    copying.set_defaults(work=copy)
    counting.add_argument("folder", type=Path)
    counting.set_defaults(work=count)
    args = parser.parse_args()
    print(json.dumps(args.work(args)))


if __name__ == "__main__":
    main()
