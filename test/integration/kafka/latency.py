"""Measures the time from a commit in PostgreSQL until a reader sees it, on each route."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pyarrow.parquet
from deltalake import DeltaTable

from bench.section import markdown_table
from integration.kafka.harness import Broker, Pipeline
from support.programs import PATIENCE, forget_libpq_variables, wait_until
from support.server import Server

WARM_UP_SECONDS = 3


def start_lake(pipeline, section):
    config = pipeline.folder / "lake.toml"
    config.write_text(
        f'log = "log"\nstorage = "lake"\n{section}\nenabled = true\nbatch_interval = "1 second"\n'
    )
    return pipeline.spawn([Path(sys.executable).with_name("changelog-lake"), "sync", config])


def new_ids(files, seen):
    fresh = set(files) - seen
    seen |= fresh
    tables = (pyarrow.parquet.read_table(file, columns=["id"]) for file in fresh)
    return [id for table in tables for id in table["id"].to_pylist()]


def through_kafka(pipeline, cleanup):
    """Each route starts its program, and gives a function that returns the ids that are new."""
    relay = pipeline.start()
    consumer = pipeline.broker.consumer()
    cleanup.callback(consumer.close)
    consumer.assign(relay.wait_for(lambda: pipeline.broker.partitions(pipeline.prefix), "a topic"))

    def arrivals():
        keys = (message.key() for message in consumer.consume(1, 0.1) if not message.error())
        return [json.loads(key)["id"] for key in keys if key]

    return arrivals


def through_files(pipeline, cleanup):
    start_lake(pipeline, '[files]\npath = "landing"')
    seen = set()

    def arrivals():
        time.sleep(0.02)
        return new_ids(pipeline.folder.glob("landing/public/t/[0-9A-Fa-f]*.parquet"), seen)

    return arrivals


def through_delta(pipeline, cleanup):
    lake = start_lake(pipeline, '[change_history]\ntarget_catalog = "main"\ntarget_schema = "cdc"')
    folder = pipeline.folder / "lake/main/cdc/t_changes"
    lake.wait_for(lambda: any(folder.glob("_delta_log/*.json")), "the history table")
    table, seen = DeltaTable(folder), set()

    def arrivals():
        time.sleep(0.02)
        table.update_incremental()
        return new_ids(table.file_uris(), seen)

    return arrivals


ROUTES = {"Kafka": through_kafka, "Landed files": through_files, "Direct Delta": through_delta}


def commit_steadily(db, rate, count):
    """Gives the time just before each transaction was sent."""
    began, sent = time.monotonic(), {}
    for id in range(1, count + 1):
        time.sleep(max(0, began + id / rate - time.monotonic()))
        sent[id] = time.monotonic()
        db.sql("INSERT INTO t VALUES (%s, 'a row')", id)
    return sent


def measure(pipeline, route, rate, seconds):
    with ExitStack() as cleanup:
        cleanup.callback(pipeline.close)
        pipeline.db.sql("CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (0)")
        pipeline.capture()
        pipeline.spawn(pipeline.capture_command())
        arrivals = route(pipeline, cleanup)
        wait_until(lambda: 0 in arrivals(), "the snapshot")

        count, arrived = rate * (WARM_UP_SECONDS + seconds), {}
        with ThreadPoolExecutor() as pool:
            load = pool.submit(commit_steadily, pipeline.db, rate, count)
            deadline = time.monotonic() + WARM_UP_SECONDS + seconds + PATIENCE
            while count not in arrived:
                if time.monotonic() > deadline:
                    raise TimeoutError("the last row did not arrive")
                for id in arrivals():
                    arrived.setdefault(id, time.monotonic())
        sent = load.result()
        return [arrived[id] - sent[id] for id in sent if id > rate * WARM_UP_SECONDS]


def main():
    parser = argparse.ArgumentParser(prog="make bench-latency BENCH_FLAGS=", description=__doc__)
    parser.add_argument("--rate", type=int, default=100, help="commits a second (default: 100)")
    parser.add_argument("--seconds", type=int, default=15, help="for each route (default: 15)")
    arguments = parser.parse_args()
    if arguments.rate < 2 or arguments.seconds < 1:
        parser.error("--rate must be at least 2, and --seconds at least 1")

    forget_libpq_variables()
    rows = []
    with ExitStack() as cleanup:
        server = Server({"fsync": "on"})
        cleanup.callback(server.remove)
        broker = Broker()
        cleanup.callback(broker.control, "remove")
        for name, route in ROUTES.items():
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            pipeline = Pipeline(server.create_database(), broker, folder)
            delays = measure(pipeline, route, arguments.rate, arguments.seconds)
            cuts = statistics.quantiles(delays, n=100, method="inclusive")
            rows.append([name, *(f"{1000 * s:,.0f} ms" for s in (cuts[49], cuts[98], max(delays)))])
    print(markdown_table(["Route", "Median", "99th percentile", "Longest"], rows, labels=1))


if __name__ == "__main__":
    main()
