"""Sail, a SQL engine that we did not write, runs our MERGE statements on our staged files."""

import random
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pytest
from adbc_driver_flightsql import dbapi

KEYS = ["plain", "it's", 'say "hi"', "back`tick", "back\\slash", "${x}", "東京"]
VALUES = ["a", "b's", "c`d"]
COLUMNS = "id BIGINT, part STRING, seq INT, `a` INT, `b's` INT, `c``d` INT"
READ_FILES = re.compile(r"read_files\('/([^']*)', [^)]*\)")


@pytest.fixture(scope="module")
def sail(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("sail"), "flight", "server", f"--port={port}"]
    with subprocess.Popen(command, cwd=tmp_path_factory.mktemp("sail")) as server:
        try:
            while server.poll() is None and not is_listening(port):
                time.sleep(0.05)
            with (
                pytest.warns(Warning, match="autocommit"),
                dbapi.connect(f"grpc://127.0.0.1:{port}") as connection,
            ):
                yield lambda statement: execute(connection, statement)
        finally:
            server.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def execute(connection, statement):
    # Not `cursor.execute`, which prepares the statement first: Sail cannot.
    with connection.cursor() as cursor:
        cursor.adbc_statement.set_sql_query(statement)
        stream, _ = cursor.adbc_statement.execute_query()
        return pa.RecordBatchReader.from_stream(stream).read_all().to_pylist()


def random_change(rng):
    change = {"id": rng.randrange(3), "part": rng.choice(KEYS), "seq": rng.randrange(6)}
    if rng.random() < 0.2:
        return {**change, "op": "D"}
    given = rng.sample(VALUES, rng.randrange(4))
    return change | {name: rng.choice([None, *range(5)]) for name in given}


def apply(rows, change, flags):
    key = (change["id"], change["part"])
    stored = rows.get(key)
    if stored and "--sequence=seq" in flags and change["seq"] < stored["seq"]:
        return
    if "op" in change or "--mode=delete" in flags:
        rows.pop(key, None)
    elif stored:
        keeps_nulls = "--ignore-nulls" not in flags
        stored |= {name: it for name, it in change.items() if it is not None or keeps_nulls}
    elif "--mode=merge" in flags:
        rows[key] = dict.fromkeys(VALUES) | change


@pytest.mark.parametrize(
    "flags",
    [
        "--mode=merge",
        "--mode=merge --sequence=seq",
        "--mode=merge --ignore-nulls --batch-bytes=1500",
        "--mode=merge --sequence=seq --ignore-nulls --batch-bytes=1500",
        "--mode=update --sequence=seq",
        "--mode=delete --sequence=seq",
    ],
)
def test_the_table_is_as_if_changes_were_applied_one_at_a_time(
    sail, programs, recorder, tmp_path, flags
):
    rng, model = random.Random(flags), {}
    programs.sql(f"CREATE TABLE main.default.t ({COLUMNS})")
    for step, count in (["--mode=merge"], 40), (flags.split(), 15 if "delete" in flags else 80):
        changes = [random_change(rng) for _ in range(count)]
        marker = [] if "--mode=delete" in step else ["--delete-when=op=D"]
        feed = programs.write_records("feed.jsonl", changes)
        programs.load(feed, "--table=main.default.t", "--key=id", "--key=part", *marker, *step)
        for change in changes:
            apply(model, change, step)

    sail("DROP TABLE IF EXISTS t")
    sail(f"CREATE TABLE t ({COLUMNS}) USING DELTA LOCATION '{tmp_path / 'sail'}'")
    assert len(recorder.statements) >= 2
    for statement in recorder.statements:
        # Sail has no `read_files`, and its catalog has another name. All else runs as sent.
        statement = READ_FILES.sub(rf"parquet.`{recorder.folder}/\1/`", statement)
        sail(statement.replace("MERGE INTO `main`.", "MERGE INTO `sail`.", 1))
    rows = sail("SELECT * FROM t")
    assert {(row["id"], row["part"]): row for row in rows} == model
    assert len(rows) == len(model) > 0
