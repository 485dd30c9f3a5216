"""The usual way in Python: consume in bulk, parse with pyarrow, write Parquet, commit.

It infers its types, and writes to memory. It prints the seconds since it was given its partitions,
and its status with its peak memory.
"""

import io
import sys
import time
import uuid
from pathlib import Path

import pyarrow.json
import pyarrow.parquet
from confluent_kafka import Consumer

MESSAGES_AT_ONCE = 50_000


def main() -> None:
    broker, topics, left = sys.argv[1], sys.argv[2].split(","), int(sys.argv[3])
    consumer = Consumer(
        {
            "bootstrap.servers": broker,
            "group.id": str(uuid.uuid4()),
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "fetch.wait.max.ms": 2,
            "fetch.queue.backoff.ms": 10,
        }
    )
    assigned = []
    consumer.subscribe(topics, on_assign=lambda *_: assigned.append(time.perf_counter()))
    while left:
        messages = consumer.consume(min(left, MESSAGES_AT_ONCE), timeout=10)
        if messages:
            text = b"\n".join([message.value() or b"" for message in messages])
            table = pyarrow.json.read_json(io.BytesIO(text))
            pyarrow.parquet.write_table(table, io.BytesIO())
            consumer.commit(asynchronous=False)
            left -= table.num_rows
    print(time.perf_counter() - assigned[0], Path("/proc/self/status").read_text())


if __name__ == "__main__":
    main()
