"""`bricksink run` from Kafka: a backlog beside a Python consumer, and the latency of new records.

The broker is librdkafka's mock cluster, in this process, so it competes for the same cores. It
keeps 5 MB of each partition, which is why a backlog is spread over many.
"""

import math
import statistics
import sys
import time
import uuid
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from confluent_kafka import Producer
from counter import Counter, counting
from measure import MB, Run, Setup, report, run, start_table
from service import PATIENCE_SECONDS, Service, peak_in, serving, wait_for
from workloads import Workload

# The mock gives each topic four partitions.
TOPIC_BYTES = 4 * 3.5 * MB
SINKS = {"append": "table", "Zerobus": "zerobus"}
BURSTS, SAMPLES = (1, 1000), 100
# The mock sleeps through a fetch's whole wait, where a broker answers once a message comes.
FETCH_WAIT = "fetch.wait.max.ms=2"


class Broker:
    def __init__(self, topics: int) -> None:
        settings = {"test.mock.num.brokers": 1, "log_level": 3, "linger.ms": 1000}
        self.producer = Producer({**settings, "queue.buffering.max.messages": 0})
        self.topics = [f"bench-{number}" for number in range(topics)]
        for topic in self.topics:
            broker = self.producer.list_topics(topic, PATIENCE_SECONDS).brokers[1]
        self.address = f"{broker.host}:{broker.port}"

    def send(self, records: Iterable[bytes]) -> None:
        places = cycle((topic, partition) for topic in self.topics for partition in range(4))
        for record, (topic, partition) in zip(records, places, strict=False):
            self.producer.produce(topic, record.rstrip(), partition=partition)
        self.producer.flush()


def compare(setup: Setup, workloads: list[Workload]) -> None:
    start_table("A backlog in Kafka, from assignment on", "Records/s", "Time / append's")
    for workload in workloads:
        broker = Broker(math.ceil(workload.size / TOPIC_BYTES))
        with workload.records.open("rb") as records:
            broker.send(records)
        runs = backlog_runs(setup, workload, broker)
        for program, best in runs.items():
            rate, ratio = workload.rows / best.seconds, best.seconds / runs["append"].seconds
            report(workload.name, program, workload.size, best, f"{rate:,.0f}", f"{ratio:.2f}")
    latency(setup, workloads[0])


def backlog_runs(setup: Setup, workload: Workload, broker: Broker) -> dict[str, Run]:
    def ours(sink: str) -> Run:
        with counting(setup, workload) as counter, reading(counter, workload, broker, sink) as it:
            start = time.perf_counter()
            wait_for(counter, workload.rows, pause=0.005)
            return it.finish(time.perf_counter() - start)

    def peer() -> Run:
        script = Path(__file__).with_name("kafka_peer.py")
        topics = ",".join(broker.topics)
        result = run([sys.executable, script, broker.address, topics, str(workload.rows)])
        seconds, status = result.stdout.split(maxsplit=1)
        return replace(result, seconds=float(seconds), peak_bytes=peak_in(status))

    runs = {name: setup.best(partial(ours, sink)) for name, sink in SINKS.items()}
    return {**runs, "confluent-kafka and pyarrow, no upload": setup.best(peer)}


def latency(setup: Setup, workload: Workload) -> None:
    print(f"\n## From producing to delivery, {workload.name}\n")
    print("| Route | Records at once | Median ms | 95th percentile ms |\n|---|--:|--:|--:|")
    with workload.records.open("rb") as lines:
        records = list(islice(lines, max(BURSTS)))
    for name, sink in SINKS.items():
        broker = Broker(1)
        with counting(setup, workload) as counter, reading(counter, workload, broker, sink):
            for burst in BURSTS:
                times = []
                for _ in range(SAMPLES):
                    time.sleep(0.02)
                    start = time.perf_counter()
                    broker.send(records[:burst])
                    wait_for(counter, len(records[:burst]), pause=0.0005)
                    times.append((time.perf_counter() - start) * 1000)
                middle, high = statistics.median(times), statistics.quantiles(times, n=20)[-1]
                print(f"| {name} | {burst} | {middle:.1f} | {high:.1f} |", flush=True)


def reading(
    counter: Counter, workload: Workload, broker: Broker, sink: str
) -> AbstractContextManager[Service]:
    """A new group's only member, once it has its partitions. No record waits for others."""
    source = {
        "type": "kafka",
        "brokers": [broker.address],
        "topics": broker.topics,
        "group": str(uuid.uuid4()),
        "properties": [FETCH_WAIT],
    }
    keys = {"type": sink, "table": workload.table, "batch_size": 1}
    return serving(counter, source, keys, "Kafka partitions")
