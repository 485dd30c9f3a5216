"""The official Zerobus SDK writes through the local workspace, and `deltalake` reads the rows."""

import base64
import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from zerobus.sdk.shared.arrow import ArrowStreamConfigurationOptions, IPCCompression
from zerobus.sdk.sync import (
    NonRetriableException,
    StreamConfigurationOptions,
    TableProperties,
    ZerobusException,
    ZerobusSdk,
)

TABLE = "main.default.streamed"
ENCODINGS = ["json", "protobuf", "arrow"]
QUICK = {"recovery_backoff_ms": 10, "flush_timeout_ms": 60_000}
Proto = descriptor_pb2.FieldDescriptorProto

MICROS = 1_704_448_800_123_456
MOMENT = datetime(2024, 1, 5, 10, 0, 0, 123_456)
ARROW_MAP = pa.map_(pa.field("keys", pa.large_utf8(), False), pa.field("values", pa.int32()))
ARROW_VARIANT = pa.struct([pa.field(it, pa.large_binary(), False) for it in ("metadata", "value")])
# The string "hi" in Parquet's Variant encoding.
VARIANT_BYTES = {"metadata": b"\x01\x00\x00", "value": b"\x09hi"}

# Name: SQL type, protobuf type, Arrow type, the value that is sent, the value that is read back.
COLUMNS = {
    "id": ("BIGINT NOT NULL", Proto.TYPE_INT64, pa.int64(), -(2**63), -(2**63)),
    "flag": ("BOOLEAN", Proto.TYPE_BOOL, pa.bool_(), False, False),
    "tiny": ("TINYINT", Proto.TYPE_INT32, pa.int8(), -128, -128),
    "small": ("SMALLINT", Proto.TYPE_INT32, pa.int16(), 32767, 32767),
    "whole": ("INT", Proto.TYPE_INT32, pa.int32(), 0, 0),
    "single": ("FLOAT", Proto.TYPE_FLOAT, pa.float32(), 1.5, 1.5),
    "ratio": ("DOUBLE", Proto.TYPE_DOUBLE, pa.float64(), 0.1, 0.1),
    "words": ("STRING", Proto.TYPE_STRING, pa.large_utf8(), 'é"\n🧱', 'é"\n🧱'),
    "raw": ("BINARY", Proto.TYPE_BYTES, pa.large_binary(), b"\x00\xff", b"\x00\xff"),
    "price": ("DECIMAL(10,2)", Proto.TYPE_STRING, pa.large_utf8(), "-12.30", Decimal("-12.30")),
    "day": ("DATE", Proto.TYPE_INT32, pa.date32(), 19727, date(2024, 1, 5)),
    "instant": (
        "TIMESTAMP",
        Proto.TYPE_INT64,
        pa.timestamp("us", "UTC"),
        MICROS,
        MOMENT.replace(tzinfo=UTC),
    ),
    "clock": ("TIMESTAMP_NTZ", Proto.TYPE_INT64, pa.timestamp("us"), MICROS, MOMENT),
    "tags": ("ARRAY<STRING>", Proto.TYPE_STRING, pa.list_(pa.large_utf8()), ["a", ""], ["a", ""]),
    "counts": ("MAP<STRING, INT>", "CountsEntry", ARROW_MAP, {"k": 1}, [("k", 1)]),
    "point": ("STRUCT<x: INT>", "Point", pa.struct([("x", pa.int32())]), {"x": 3}, {"x": 3}),
    "anything": ("VARIANT", Proto.TYPE_STRING, ARROW_VARIANT, '"hi"', "hi"),
}
SQL_COLUMNS = ", ".join(f"{name} {column[0]}" for name, column in COLUMNS.items())
SCHEMA = pa.schema([pa.field(name, it[2], name != "id") for name, it in COLUMNS.items()])
FULL = {name: column[3] for name, column in COLUMNS.items()}


def message_class():
    file = descriptor_pb2.FileDescriptorProto(name="row.proto", package="shop.events")
    row = file.message_type.add(name="Row")
    row.nested_type.add(name="Point").field.add(name="x", number=1, type=Proto.TYPE_INT32)
    entry = row.nested_type.add(name="CountsEntry", options={"map_entry": True})
    entry.field.add(name="key", number=1, type=Proto.TYPE_STRING)
    entry.field.add(name="value", number=2, type=Proto.TYPE_INT32)
    labels = {"id": "LABEL_REQUIRED", "tags": "LABEL_REPEATED", "counts": "LABEL_REPEATED"}
    for number, (name, (_, kind, *_)) in enumerate(COLUMNS.items(), start=1):
        field = row.field.add(name=name, number=number, label=labels.get(name, "LABEL_OPTIONAL"))
        if isinstance(kind, str):
            field.type, field.type_name = Proto.TYPE_MESSAGE, f".shop.events.Row.{kind}"
        else:
            field.type = kind
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.events.Row"))


@dataclass
class Client:
    sdk: ZerobusSdk
    credentials: tuple[str, str]

    def write(self, encoding, batches, compression=IPCCompression.NONE):
        """Sends each list of records as one batch, and waits until all are acknowledged."""
        if encoding == "arrow":
            options = ArrowStreamConfigurationOptions(ipc_compression=compression, **QUICK)
            stream = self.sdk.create_arrow_stream(TABLE, SCHEMA, *self.credentials, options)
            for batch in batches:
                rows = [it | {"anything": it.get("anything") and VARIANT_BYTES} for it in batch]
                stream.ingest_batch(pa.RecordBatch.from_pylist(rows, SCHEMA))
        else:
            row = message_class()
            table = TableProperties(TABLE, row.DESCRIPTOR if encoding == "protobuf" else None)
            options = StreamConfigurationOptions(**QUICK)
            stream = self.sdk.create_stream(*self.credentials, table, options)
            for batch in batches:
                records = [row(**it) if encoding == "protobuf" else as_json(it) for it in batch]
                if len(records) == 1:
                    stream.ingest_record_offset(records[0])
                else:
                    stream.ingest_records_offset(records)
        stream.flush()
        stream.close()


def as_json(record):
    return json.dumps(record, default=lambda raw: base64.b64encode(raw).decode())


@contextmanager
def served(programs, *rules):
    programs.sql(f"CREATE TABLE {TABLE} ({SQL_COLUMNS})")
    command = [programs.bin_dir / "bricksink-local", "serve", "--json"]
    command += ["--dir", programs.folder / "workspace", "--faults", json.dumps({"rules": rules})]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            env = json.loads(server.stdout.readline())
            sdk = ZerobusSdk(env["BRICKSINK_ZEROBUS_ENDPOINT"], env["DATABRICKS_HOST"])
            yield Client(sdk, (env["DATABRICKS_CLIENT_ID"], env["DATABRICKS_CLIENT_SECRET"]))
        finally:
            # What was acknowledged must not need an orderly shutdown.
            server.kill()


def read_back(programs):
    delta = DeltaTable(programs.table_folder(TABLE))
    names = ", ".join(name for name in COLUMNS if name != "anything")
    query = QueryBuilder().register("t", delta).execute(f"SELECT {names} FROM t ORDER BY id")
    # `deltalake` gives a VARIANT as raw bytes.
    variants = programs.sql(f"SELECT anything FROM {TABLE} ORDER BY id")
    return [row | it for row, it in zip(pa.table(query).to_pylist(), variants, strict=True)]


@pytest.mark.parametrize(
    ("encoding", "compression"),
    [(encoding, "NONE") for encoding in ENCODINGS] + [("arrow", "LZ4_FRAME"), ("arrow", "ZSTD")],
)
def test_every_type_reads_back(programs, encoding, compression):
    with served(programs) as client:
        batches = [[FULL], [{"id": number} for number in range(100)]]
        client.write(encoding, batches, getattr(IPCCompression, compression))

    # Protobuf cannot tell a null list or map from an empty one.
    empty = dict.fromkeys(COLUMNS) | ({"tags": [], "counts": []} if encoding == "protobuf" else {})
    full = {name: column[4] for name, column in COLUMNS.items()}
    assert read_back(programs) == [full, *(empty | {"id": number} for number in range(100))]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_sdk_recovers_from_rotation_and_broken_connections(programs, encoding):
    faults = [(3, "rotate"), (8, "drop"), (14, "lose_reply")]
    rules = [{"on": "ingest", "nth": nth, "do": fault} for nth, fault in faults]
    with served(programs, *rules) as client:
        client.write(encoding, [[{"id": number}] for number in range(20)])
    assert {row["id"] for row in read_back(programs)} == set(range(20))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_bad_record_fails_its_whole_batch(programs, encoding):
    with served(programs) as client, pytest.raises(ZerobusException, match="Error Code: 4044"):
        client.write(encoding, [[{"id": 1}, {"id": 2, "price": "dear"}]])
    assert programs.sql(f"SELECT id FROM {TABLE}") == []


def test_the_sdk_understands_a_refused_arrow_schema(programs):
    schema = pa.schema([("other", pa.int32())])
    with served(programs) as client, pytest.raises(NonRetriableException, match="'other' is not"):
        client.sdk.create_arrow_stream(TABLE, schema, *client.credentials)


def test_a_missing_grant_is_refused_with_the_token(programs):
    programs.sql("REVOKE MODIFY ON CATALOG main FROM `bricksink-local`")
    refusal = pytest.raises(NonRetriableException, match="invalid_authorization_details")
    with served(programs) as client, refusal:
        client.write("json", [[{"id": 1}]])
