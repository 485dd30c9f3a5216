"""DuckDB reads back what `bricksink put` wrote to the local workspace's volume."""

import json
import os
import random
import re
import subprocess
import time
from contextlib import contextmanager
from datetime import UTC, datetime

import duckdb
import pyarrow.parquet as pq
import pytest
import samples

TO = "/Volumes/main/default/staging/out"
PARTITION = "--partition=day={_time:%F}/service={service}"
SERVICES = ["cart", "../up", "_hidden", "a b/c=d", "100%", "東京", None]
COLUMNS = "id BIGINT, _time BIGINT, service STRING, note STRING"
FORMATS = {
    "json-gzip": [],
    "json-gzip-best": ["--compression-level=best-compression"],
    "json-zstd": ["--compression=zstd"],
    "json-plain": ["--compression=none"],
    "raw-gzip": ["--output-format=raw"],
    "raw-zstd": ["--output-format=raw", "--compression=zstd"],
    "raw-plain": ["--output-format=raw", "--compression=none"],
    "parquet-inferred": ["--output-format=parquet"],
    "parquet-given": ["--output-format=parquet", f"--columns={COLUMNS}", "--compression=zstd"],
    "parquet-1.0": ["--output-format=parquet", "--parquet-version=1.0", "--compression=gzip"],
    "parquet-2.4": ["--output-format=parquet", "--parquet-version=2.4", "--page-version=v1"],
}


class Site:
    def __init__(self, bin_dir, folder, environment):
        self.folder, self.out = folder, folder / "workspace" / TO.lower().lstrip("/")
        self.command = [bin_dir / "bricksink", "put", "--json", f"--to={TO}"]
        self.environment = {**os.environ, **environment, "BRICKSINK_STATE_DIR": folder / "state"}

    def start(self, *args):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*self.command, *args], env=self.environment, **pipes)

    def put(self, *args, status=0):
        with self.start(*args) as process:
            stdout, stderr = process.communicate(timeout=300)
        assert process.returncode == status, stderr.decode()
        return json.loads(stdout)

    def files(self):
        return [path for path in self.out.rglob("*") if path.is_file()]


@contextmanager
def serving(bin_dir, folder, *faults):
    command = [bin_dir / "bricksink-local", "serve", "--json", "--dir", folder / "workspace"]
    with subprocess.Popen([*command, *faults], stdout=subprocess.PIPE) as server:
        try:
            yield Site(bin_dir, folder, json.loads(server.stdout.readline()))
        finally:
            server.terminate()


@pytest.fixture
def site(bin_dir, tmp_path):
    with serving(bin_dir, tmp_path) as site:
        yield site


def events(count, seed=0):
    """One service is busy enough for its records to be compressed as they come."""
    rng = random.Random(seed)
    return [
        {
            "id": number,
            "_time": 1_767_225_600 + rng.randrange(-86_400, 86_400),
            "service": rng.choices(SERVICES, [30, 1, 1, 1, 1, 1, 1])[0],
            "note": f'{samples.sentence(rng)} "é"\n',
        }
        for number in range(count)
    ]


def write(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def assert_each_once_in_its_partition(site, name, records):
    """Reads the values from the files alone, and the partitions as DuckDB takes them from paths."""
    files = f"'{site.out}/**/bricksink-*'"
    if name.startswith("parquet"):
        source = f"read_parquet({files}, union_by_name=true"
    else:
        columns = "{id: 'BIGINT', _time: 'BIGINT', service: 'TEXT', note: 'TEXT'}"
        source = f"read_json({files}, format='newline_delimited', columns={columns}"
    values = f"SELECT id, _time, service, note FROM {source}, hive_partitioning=false) ORDER BY id"
    assert duckdb.sql(values).fetchall() == [tuple(record.values()) for record in records]

    places = f"SELECT id, day::TEXT, service FROM {source}, hive_partitioning=true) ORDER BY id"
    assert duckdb.sql(places).fetchall() == [
        (it["id"], f"{datetime.fromtimestamp(it['_time'], UTC):%Y-%m-%d}", it["service"])
        for it in records
    ]


@pytest.mark.parametrize("name", FORMATS)
def test_each_record_is_once_in_its_partition(site, name):
    records = events(6000)
    summary = site.put(
        write(site.folder / "in.jsonl", records), PARTITION, "--batch-bytes=300KB", *FORMATS[name]
    )
    assert summary["delivered"] == len(records)
    assert len(site.files()) == 2 * len(SERVICES)
    assert_each_once_in_its_partition(site, name, records)


@pytest.mark.parametrize("name", ["json-gzip", "parquet-given"])
def test_spark_skips_no_file_whatever_a_value_holds(site, spark, name):
    records = [*events(3000), {"id": 3000, "_time": 0, "service": "a._COPYING_", "note": ""}]
    source = write(site.folder / "in.jsonl", records)
    site.put(
        source, "--partition={service}", "--prefix={service}", "--batch-bytes=100KB", *FORMATS[name]
    )
    reader = spark.read.format(name.split("-")[0]).schema(COLUMNS)
    rows = reader.load(str(site.out), recursiveFileLookup=True).orderBy("id").collect()
    assert [row.asDict() for row in rows] == records


@pytest.mark.parametrize("version", ["1.0", "2.6"])
def test_parquet_holds_every_type(site, version):
    records, columns = samples.write("random", site.folder)
    options = ["--output-format=parquet", f"--columns={columns}", f"--parquet-version={version}"]
    site.put(
        records, "--partition=", "--max-file-size=1GB", "--parquet-metadata=team=pay", *options
    )
    [file] = site.files()
    samples.assert_holds(pq.read_table(file), records)
    assert pq.read_metadata(file).metadata[b"team"] == b"pay"
    every_value = f"SELECT count(*), max(COLUMNS(*)::TEXT) FROM '{file}'"
    assert duckdb.sql(every_value).fetchall()[0][0] == pq.read_metadata(file).num_rows


def test_raw_csv_is_read_with_its_header(site):
    rows = [(number, f"k{number % 3}", f"a;\n{number}") for number in range(100)]
    source = site.folder / "in.csv"
    source.write_text("id;k;note\n" + "".join(f'{id};{k};"{note}"\n' for id, k, note in rows))
    site.put(source, "--output-format=raw", "--partition={k}", "--suffix=.csv.gz")
    assert duckdb.sql(f"FROM read_csv('{site.out}/*/*.csv.gz') ORDER BY id").fetchall() == rows


def test_ten_thousand_interleaved_partitions_stay_within_the_limits(site):
    partitions, count = 10_000, 100_000
    records = ({"id": number, "p": number % partitions} for number in range(count))
    site.command[:0] = ["sh", "-c", 'ulimit -n 100; exec "$0" "$@"']
    source = write(site.folder / "in.jsonl", records)
    assert site.put(source, "--partition=part={p}")["delivered"] == count
    assert len(site.files()) < 1.2 * partitions
    found = duckdb.sql(f"""
        SELECT count(*), count(DISTINCT id), count(*) FILTER (part = p)
        FROM read_json('{site.out}/*/*', columns={{id: 'INT', p: 'INT'}}, hive_partitioning=true)
    """)
    assert found.fetchall() == [(count, count, count)]


@pytest.mark.parametrize(
    ("seed", "name"), [(0, "json-gzip"), (1, "raw-zstd"), (2, "parquet-inferred")]
)
def test_kills_and_faults_lose_and_double_nothing(bin_dir, tmp_path, seed, name):
    rng, records, kills = random.Random(seed), events(5000, seed), 0
    options = [write(tmp_path / "in.jsonl", records), PARTITION, *FORMATS[name]]
    options += ["--batch-bytes=8KB", "--max-file-size=16KB", "--max-open-files=8"]
    options += ["--max-upload-backlog=100KB", "--store-and-forward", "--retry-interval=50ms"]
    with serving(bin_dir, tmp_path, f"--fault-seed={seed}", "--fault-rate=0.1") as site:
        # Counting files, not seconds, makes each kill fall within the work on any machine.
        for _ in range(200):
            goal = len(site.files()) + rng.randrange(1, 16)
            with site.start(*options) as process:
                while process.poll() is None and len(site.files()) < goal:
                    time.sleep(0.002)
                time.sleep(rng.uniform(0, 0.01))
                process.kill()
                stderr = process.communicate()[1].decode()
            if process.returncode == 0:
                break
            # A token that is killed twice in a row ends a run, which the next then resumes.
            is_resumable = process.returncode == 1 and re.search("HTTP 40[13]", stderr)
            assert process.returncode < 0 or is_resumable, stderr
            kills += process.returncode < 0
        assert process.returncode == 0, stderr
        assert kills >= 2
        assert_each_once_in_its_partition(site, name, records)
        assert not list((tmp_path / "state").glob("*/staging/*/segments/*"))
