"""Times DuckDB on inference and on export, without the interpreter's start or the imports."""

import argparse
import json
import time

import duckdb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["infer", "export"])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--out")
    parser.add_argument("--runs", type=int, required=True)
    args = parser.parse_args()
    db = duckdb.connect()
    db.execute("SET TimeZone='UTC'")
    if args.job == "infer":
        statement = f"SELECT count(COLUMNS(*)) FROM read_json({args.files}, sample_size=-1)"
    else:
        db.execute(f"CREATE TABLE t AS FROM read_parquet({args.files})")
        statement = f"COPY t TO '{args.out}'"
    runs = []
    for _ in range(args.runs):
        wall, cpu = time.perf_counter(), time.process_time()
        db.execute(statement).fetchall()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    seconds, cpu = min(runs)
    print(json.dumps({"seconds": seconds, "cpu_seconds": cpu}))


if __name__ == "__main__":
    main()
