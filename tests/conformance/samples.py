"""Inputs for the readers' tests, and a comparison with them that shares nothing with bricksink."""

import json
import random
import struct
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import workloads

ROWS = 3000


def integers(bits):
    limit = 2 ** (bits - 1)
    return [-limit, limit - 1, 0, -1], lambda rng: rng.randrange(-limit, limit)


def decimals(precision, scale):
    def text(digits):
        return f"{Decimal(f'{digits}e-{scale}'):f}"

    most = 10**precision - 1
    return [text(most), text(-most), text(0), text(-1)], lambda rng: text(rng.randint(-most, most))


def moment(rng):
    return datetime.min + timedelta(microseconds=rng.randrange(315_000_000_000_000_000))


def sentence(rng):
    return " ".join(rng.choices(workloads.WORDS, k=rng.randrange(30)))


def item(rng):
    return {"sku": f"{rng.getrandbits(64):x}", "sizes": rng.choices([1, None, -(2**40)], k=2)}


MOMENTS = [
    "0001-01-01T00:00:00",
    "1582-10-10T12:00:00",
    "1899-12-31T23:59:59.999999",
    "1969-12-31T23:59:59.999999",
    "9999-12-31T23:59:59.999999",
]
NON_FINITE = ["NaN", "Infinity", "-Infinity"]

# For each column, its edge values and a maker of random ones.
COLUMNS = {
    "flag BOOLEAN": ([True, False], lambda rng: rng.random() < 0.5),
    "tiny TINYINT": integers(8),
    "small SMALLINT": integers(16),
    "medium INT": integers(32),
    "big BIGINT": integers(64),
    "single FLOAT": ([3.4028234e38, 1e-45, -0.0, *NON_FINITE], lambda rng: rng.gauss(0, 1e6)),
    "exact DOUBLE": ([1.7976931348623157e308, 5e-324, -0.0, *NON_FINITE], lambda rng: rng.random()),
    "rounded DOUBLE": ([0.1, 1e23], lambda rng: round(rng.uniform(0, 99), 2)),
    "digit DECIMAL(1,0)": decimals(1, 0),
    "price DECIMAL(9,2)": decimals(9, 2),
    "rate DECIMAL(18,18)": decimals(18, 18),
    "total DECIMAL(19,0)": decimals(19, 0),
    "huge DECIMAL(38,10)": decimals(38, 10),
    "words STRING": (["", "NULL", " a ", '"\\\n\t\0', "東京 🧱", "x" * 5000], sentence),
    "hex STRING": ([""], lambda rng: f"{rng.getrandbits(128):x}"),
    "code CHAR(2)": (["DE", "東京"], lambda rng: f"{rng.randrange(256):02x}"),
    "label VARCHAR(3)": (["", "🧱🧱🧱"], lambda rng: str(rng.randrange(1000))),
    "bytes BINARY": (["", "\0é"], sentence),
    "day DATE": ([text[:10] for text in MOMENTS], lambda rng: moment(rng).date().isoformat()),
    "instant TIMESTAMP": (
        [*(f"{text}Z" for text in MOMENTS), "2024-03-31T02:30:00+05:45"],
        lambda rng: f"{moment(rng).isoformat()}Z",
    ),
    "wall TIMESTAMP_NTZ": (MOMENTS, lambda rng: moment(rng).isoformat()),
    "grid ARRAY<ARRAY<INT>>": ([[], [None], [[], [None, 1]]], lambda rng: [[rng.getrandbits(31)]]),
    "seen MAP<STRING, DATE>": (
        [{}, {"": None, "old": "1000-01-01"}],
        lambda rng: {sentence(rng): moment(rng).date().isoformat()},
    ),
    "cart STRUCT<n: INT, items: ARRAY<STRUCT<sku: STRING, sizes: ARRAY<BIGINT>>>>": (
        [{}, {"items": []}, {"n": 1, "items": [None, {}]}],
        lambda rng: {"n": rng.randrange(9), "items": [item(rng), item(rng)]},
    ),
}

# The shape of the values decides the Parquet encodings, so each type goes through every shape.
SHAPES = {
    "edges": lambda rng, edges, make: rng.choice([None, *edges]),
    "random": lambda rng, edges, make: (
        rng.choice([None, *edges]) if rng.random() < 0.1 else make(rng)
    ),
    "nulls": lambda rng, edges, make: None,
}
NAMES = [*SHAPES, *workloads.WORKLOADS]


def write(name, folder):
    """Writes a sample, and returns its path and its column list. Each row has a rising `id`."""
    if name in workloads.WORKLOADS:
        workload = workloads.prepare(name, folder, megabytes=5)
        return workload.records, workload.columns.read_text().strip()
    rng = random.Random(1)
    path = folder / f"{name}.jsonl"
    with path.open("w", encoding="utf-8") as out:
        for row in range(ROWS):
            record = {text.split()[0]: SHAPES[name](rng, *of) for text, of in COLUMNS.items()}
            print(json.dumps({"id": row, **record}, ensure_ascii=row % 2 == 0), file=out)
    return path, ", ".join(["id BIGINT NOT NULL", *COLUMNS])


def assert_holds(table, path):
    """Every value in the Arrow table equals the one in the JSON Lines file."""
    rows = sorted(table.to_pylist(maps_as_pydicts="strict"), key=lambda row: row["id"])
    row_type = pa.struct(table.schema)
    with path.open("rb") as lines:
        for row, line in zip(rows, lines, strict=True):
            assert comparable(row) == comparable(meaning(json.loads(line), row_type))


def meaning(value, kind):
    """What a JSON value stands for in a column of this Arrow type."""
    if value is None:
        return None
    if pa.types.is_struct(kind):
        return {field.name: meaning(value.get(field.name), field.type) for field in kind}
    if pa.types.is_map(kind):
        return {key: meaning(inner, kind.item_type) for key, inner in value.items()}
    if pa.types.is_list(kind):
        return [meaning(inner, kind.value_type) for inner in value]
    if pa.types.is_timestamp(kind):
        return datetime.fromisoformat(value)
    return {
        pa.types.is_date(kind): date.fromisoformat,
        pa.types.is_decimal(kind): Decimal,
        pa.types.is_binary(kind): str.encode,
        pa.types.is_float64(kind): float,
        pa.types.is_float32(kind): lambda n: struct.unpack("f", struct.pack("f", float(n)))[0],
    }.get(True, lambda same: same)(value)


def comparable(value):
    """A form in which NaN equals itself, and -0.0 differs from 0.0."""
    if isinstance(value, dict):
        return {key: comparable(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [comparable(inner) for inner in value]
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC)
    return value.hex() if isinstance(value, float) else value
