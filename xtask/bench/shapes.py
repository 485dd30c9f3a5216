"""`bricksink stage` on other formats and shapes of input, each beside its fastest peer."""

import csv
import gzip
import json
import random
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path

from measure import MB, Setup, run
from stage import Contest, report_result, start_results, with_bricksink, with_peers
from workloads import WORDS, WORKLOADS, Record, Workload, event, identifier, instant, log, wide

Maker = Callable[[random.Random, int], Record]

EVENTS, LOGS, WIDE = (WORKLOADS[name][1] for name in ("events", "logs", "wide"))
ORDERS = (
    "id BIGINT, order_id STRING, day DATE, ts TIMESTAMP, customer STRING, note STRING, "
    "quantity INT, price DOUBLE, paid BOOLEAN"
)
PAYMENTS = (
    "id BIGINT, net DECIMAL(12,2), tax DECIMAL(9,2), fee DECIMAL(9,2), rate DECIMAL(18,8), "
    "balance DECIMAL(38,6)"
)
LABELLED = "id BIGINT, labels MAP<STRING, STRING>, counts MAP<STRING, BIGINT>, payload VARIANT"
SPARSE = ", ".join(f"c{c:03} {('BIGINT', 'DOUBLE', 'STRING')[c % 3]}" for c in range(1000))
DOCUMENTS = "id BIGINT, body STRING, samples ARRAY<DOUBLE>"
TINY_FILES = 10_000


def order(rng: random.Random, n: int) -> Record:
    """A flat row, as a spreadsheet has them; some notes need quotes in CSV."""
    note = " ".join(rng.choices(WORDS, k=rng.randrange(1, 9)))
    return {
        "id": n,
        "order_id": identifier(rng),
        "day": f"2026-{rng.randrange(1, 13):02}-{rng.randrange(1, 29):02}",
        "ts": instant(rng, n),
        "customer": f"customer {rng.randrange(100_000)}",
        "note": rng.choice([note, note, None, f'{note}, "urgent"']),
        "quantity": rng.randrange(1, 50),
        "price": round(rng.lognormvariate(3, 1), 2),
        "paid": rng.random() < 0.9,
    }


def payment(rng: random.Random, n: int) -> Record:
    net = rng.lognormvariate(4, 2) % 1e6
    parts = {"net": round(net, 2), "tax": round(net * 0.19, 2), "fee": rng.randrange(500) / 100}
    rates = {"rate": round(rng.uniform(0.5, 2), 8), "balance": round(rng.uniform(-1e8, 1e8), 6)}
    return {"id": n, **parts, **rates}


def labelled(rng: random.Random, n: int) -> Record:
    return {
        "id": n,
        "labels": {key: rng.choice(WORDS) for key in rng.sample(WORDS, rng.randrange(8))},
        "counts": {key: rng.randrange(10**4) for key in rng.sample(WORDS, rng.randrange(5))},
        "payload": event(rng, n),
    }


def sparse(rng: random.Random, _: int) -> Record:
    """Twenty of a thousand columns."""
    makers: list[Callable[[], object]] = [
        lambda: rng.randrange(10**6),
        lambda: round(rng.gauss(50, 20), 3),
        lambda: rng.choice(WORDS),
    ]
    return {f"c{c:03}": makers[c % 3]() for c in sorted(rng.sample(range(1000), 20))}


def document(rng: random.Random, n: int) -> Record:
    """About a megabyte."""
    samples = [round(rng.gauss(0, 1), 4) for _ in range(30_000)]
    return {"id": n, "body": " ".join(rng.choices(WORDS, k=110_000)), "samples": samples}


def quoted(rng: random.Random, n: int) -> Record:
    return {name: None if value is None else str(value) for name, value in wide(rng, n).items()}


def records(make: Maker) -> Iterator[Record]:
    rng = random.Random(2)
    return (make(rng, n) for n in count())


def lines(make: Maker, spaced: bool = False, escaped: bool = False) -> Iterator[str]:
    separators = (", ", ": ") if spaced else (",", ":")
    encoder = json.JSONEncoder(separators=separators, ensure_ascii=escaped)
    return (encoder.encode(record) + "\n" for record in records(make))


def spoiled(good: Iterable[str]) -> Iterator[str]:
    """Every tenth line is cut off, or has a word for a number."""
    for n, line in enumerate(good):
        if n % 10 == 9:
            line = line[:-40] + "\n" if n % 20 == 9 else line.replace('"lat":', '"lat":"n/a","x":')
        yield line


class Inputs:
    """Writes each shape into a folder of its own."""

    def __init__(self, folder: Path, megabytes: float) -> None:
        self.folder, self.limit = folder, megabytes * MB

    def within_limit(self, texts: Iterable[str]) -> Iterator[str]:
        size = 0
        for text in texts:
            yield text
            size += len(text)
            if size >= self.limit:
                return

    def workload(self, source: Path, ddl: str, rows: int) -> Workload:
        columns = self.folder / "columns.ddl"
        columns.write_text(ddl)
        return Workload(self.folder.name, source, columns, rows)

    def text(self, name: str, ddl: str, texts: Iterable[str], around: str = "{}") -> Workload:
        (head, tail), rows = around.split("{}"), 0
        with (self.folder / name).open("w", encoding="utf-8", newline="") as out:
            out.write(head)
            for text in self.within_limit(texts):
                out.write(text)
                rows += 1
            out.write(tail)
        return self.workload(self.folder / name, ddl, rows)

    def json_lines(self, ddl: str, texts: Iterable[str]) -> Workload:
        return self.text("in.jsonl", ddl, texts)

    def json_array(self) -> Workload:
        elements = (("," if n else "") + line for n, line in enumerate(lines(event)))
        return self.text("in.json", EVENTS, elements, "[{}]\n")

    def csv(self, ddl: str, make: Maker) -> Workload:
        class Echo:
            def write(self, text: str) -> str:
                return text

        writer = csv.writer(Echo(), lineterminator="\n")
        header = writer.writerow(next(records(make)))
        rows = (writer.writerow(record.values()) for record in records(make))
        return self.text("in.csv", ddl, rows, header + "{}")

    def gzip(self) -> Workload:
        plain, packed = self.json_lines(EVENTS, lines(event)), self.folder / "in.jsonl.gz"
        with plain.records.open("rb") as source, gzip.open(packed, "wb", 6) as out:
            shutil.copyfileobj(source, out)
        return self.workload(packed, EVENTS, plain.rows)

    def parquet(self) -> Workload:
        plain, packed = self.json_lines(EVENTS, lines(event)), self.folder / "in.parquet"
        script = Path(__file__).with_name("peers.py")
        run([sys.executable, script, "duckdb", plain.records, plain.columns, packed, "--runs=1"])
        return self.workload(packed, EVENTS, plain.rows)

    def tiny_files(self) -> Workload:
        folder, texts = self.folder / "in", lines(event)
        folder.mkdir()
        for n in range(TINY_FILES):
            (folder / f"{n:05}.jsonl").write_text("".join(islice(texts, 5)), encoding="utf-8")
        return self.workload(folder, EVENTS, 5 * TINY_FILES)

    def with_bad_records(self) -> Contest:
        workload = self.json_lines(EVENTS, spoiled(lines(event)))
        return Contest(workload, ["duckdb"], rejects=workload.rows // 10)


# A peer is left out where it refuses the input.
SHAPES: dict[str, Callable[[Inputs], Contest]] = {
    "json-array": lambda it: Contest(it.json_array(), ["duckdb", "polars"]),
    "csv": lambda it: Contest(it.csv(ORDERS, order)),
    "csv-wide": lambda it: Contest(it.csv(WIDE, wide)),
    "gzip": lambda it: Contest(it.gzip()),
    "parquet": lambda it: Contest(it.parquet()),
    "stdin": lambda it: Contest(it.json_lines(EVENTS, lines(event)), is_piped=True),
    "ten-records": lambda it: Contest(
        it.json_lines(EVENTS, islice(lines(event), 10)), ["duckdb"], counts_start=True
    ),
    "spaces": lambda it: Contest(it.json_lines(EVENTS, lines(event, spaced=True))),
    "escapes": lambda it: Contest(it.json_lines(LOGS, lines(log, escaped=True))),
    "numbers-as-text": lambda it: Contest(it.json_lines(WIDE, lines(quoted)), ["duckdb"]),
    "decimals": lambda it: Contest(it.json_lines(PAYMENTS, lines(payment)), ["duckdb", "pyarrow"]),
    "maps-and-variant": lambda it: Contest(
        it.json_lines(LABELLED, lines(labelled)), ["duckdb", "polars"]
    ),
    "sparse": lambda it: Contest(it.json_lines(SPARSE, lines(sparse))),
    "large-records": lambda it: Contest(
        it.json_lines(DOCUMENTS, lines(document)), ["duckdb", "polars"]
    ),
    "bad-records": Inputs.with_bad_records,
    "tiny-files": lambda it: Contest(it.tiny_files()),
}


def compare(setup: Setup, megabytes: float, names: Sequence[str] = tuple(SHAPES)) -> None:
    start_results("Staging other shapes, beside the fastest peer")
    for name in names:
        with setup.folder() as scratch:
            (scratch / name).mkdir()
            contest = SHAPES[name](Inputs(scratch / name, megabytes))
            ours = with_bricksink(setup, contest)
            for result in (ours, min(with_peers(setup, contest))):
                report_result(contest.workload, result, ours)


def scale(setup: Setup, workloads: list[Workload]) -> None:
    """Each workload beside ten copies of it in one file."""
    start_results("Staging ten times the input")
    for workload in workloads:
        with setup.folder() as scratch:
            name, rows = f"{workload.name} × 10", 10 * workload.rows
            large = Workload(name, scratch / "in.jsonl", workload.columns, rows)
            with large.records.open("wb") as out:
                for _ in range(10):
                    with workload.records.open("rb") as source:
                        shutil.copyfileobj(source, out)
            once, tenfold = (with_bricksink(setup, Contest(it)) for it in (workload, large))
            report_result(workload, once, once)
            report_result(large, tenfold, once)
