"""Exactly once, through kills, outages, rivals and refusals."""

import os
import random
import re
import signal
import time
from collections import defaultdict

import pytest

from integration.kafka.harness import Broker, Pipeline
from support.programs import changelog, read_changes
from support.slot import lsn_number

MEGABYTE = 2**20


def positions_in_log(pipeline):
    return [(lsn_number(line["lsn"]), line["seq"]) for line in read_changes(pipeline.log)]


def assert_each_change_once_and_in_order(pipeline):
    records = [record for record in pipeline.read() if record.raw_value]
    assert sorted(record.position for record in records) == positions_in_log(pipeline)
    by_key = defaultdict(list)
    for record in records:
        by_key[record.topic, record.raw_key].append(record)
    for history in by_key.values():
        assert len({record.partition for record in history}) == 1
        assert history == sorted(history, key=lambda record: record.position)


def written(pipeline, isolation="read_uncommitted"):
    return sum(pipeline.broker.ends(pipeline.prefix, isolation).values())


def wait_for_progress(pipeline, relay, isolation="read_uncommitted"):
    before = written(pipeline, isolation)
    relay.wait_for(lambda: written(pipeline, isolation) > before, "more messages")


def insert(pipeline, rows, width=10):
    pipeline.db.sql("CREATE TABLE IF NOT EXISTS t (id serial PRIMARY KEY, note text)")
    pipeline.db.sql(
        "INSERT INTO t (note) SELECT repeat('x', %s) FROM generate_series(1, %s)", width, rows
    )
    pipeline.capture()


def test_pgbench_with_kills_and_broker_restarts(pipeline, broker):
    draw = random.Random(6)
    assert pipeline.pgbench("--initialize", "--quiet").wait() == 0
    pipeline.db.sql("DELETE FROM pgbench_accounts WHERE aid > 5000")
    capture = pipeline.spawn(pipeline.capture_command())
    capture.wait_for((pipeline.log / "capture").exists, "the log")
    load = pipeline.pgbench("--no-vacuum", "--client=2", "--rate=100", "--time=3600")

    for turn in range(20):
        relay = pipeline.start("--partitions", "3")
        if draw.random() < 0.8:
            wait_for_progress(pipeline, relay)
        if turn in (6, 13):
            broker.control("kill" if turn == 6 else "stop")
            broker.start()
            wait_for_progress(pipeline, relay, "read_committed")
        time.sleep(draw.random() * 0.3)
        assert relay.process.poll() is None, relay.said
        relay.kill()

    assert load.process.poll() is None, load.said
    load.kill()
    assert capture.stop() == 0
    pipeline.capture()
    pipeline.send("--partitions", "3")
    assert pipeline.db.value("SELECT count(*) FROM pgbench_history") > 100
    assert_each_change_once_and_in_order(pipeline)


def test_a_broker_that_stops_answering_is_given_up_long_before_the_transaction(pipeline, broker):
    insert(pipeline, 1)
    relay = pipeline.start("-X", "debug=broker")
    relay.wait_for(lambda: written(pipeline, "read_committed") > 2, "the snapshot")
    pid = int((broker.folder / "pid").read_text())
    os.kill(pid, signal.SIGSTOP)
    try:
        insert(pipeline, 1)
        relay.wait_until_said("request(s) timed out: disconnect")
    finally:
        os.kill(pid, signal.SIGCONT)
    relay.wait_until_said("Kafka answers again")
    assert relay.stop() == 0


def test_an_outage_means_waiting_in_bounded_memory(pipeline, broker):
    insert(pipeline, 1)
    relay = pipeline.start()
    relay.wait_for(lambda: written(pipeline, "read_committed") > 2, "the snapshot")
    other_prefix = broker.new_prefix()
    leaver = pipeline.start("--topic-prefix", other_prefix, "--tables", "t")
    leaver.wait_for(lambda: broker.topics(other_prefix), "its topic")
    broker.control("kill")
    try:
        insert(pipeline, 2000, width=100_000)
        relay.wait_until_said("waiting for Kafka")
        leaver.wait_until_said("waiting for Kafka")
        status = ["status", "--log", pipeline.log, "--no-server"]
        waiting = f'"kafka-{pipeline.prefix}" has failed, and is trying again: waiting for Kafka'
        relay.wait_for(lambda: waiting in changelog(*status, status=None).stderr, "its health")
        changelog(*status, status=1)
        assert leaver.stop() == 0
        impatient = pipeline.start("--once", "--topic-prefix", broker.new_prefix())
        impatient.wait_until_said("Connection refused")
        assert impatient.stop() == 1
    finally:
        broker.start()

    relay.wait_until_said("Kafka answers again")
    relay.wait_for(lambda: written(pipeline, "read_committed") > 2000, "the large transaction")
    assert relay.peak_memory() < 100 * MEGABYTE
    changelog(*status)
    assert relay.stop() == 0
    assert_each_change_once_and_in_order(pipeline)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_second_instance_fences_the_first(pipeline, frozen):
    insert(pipeline, 1)
    first = pipeline.start()
    first.wait_for(lambda: written(pipeline, "read_committed") > 2, "the snapshot")
    if frozen:
        first.process.send_signal(signal.SIGSTOP)
        insert(pipeline, 100)

    pipeline.send()
    first.process.send_signal(signal.SIGCONT)

    assert first.wait() == 1
    assert "another changelog-kafka has taken over" in first.said
    assert_each_change_once_and_in_order(pipeline)


def test_a_transaction_that_outlasts_the_timeout_arrives_once(pipeline):
    pipeline.capture()
    insert(pipeline, 1200)
    # Ten messages at a time, each lot held for 50 ms: at least 6 s in all.
    slow = ["transaction.timeout.ms=3000", "queue.buffering.max.messages=10", "linger.ms=50"]
    flags = [word for setting in slow for word in ("-X", setting)]

    relay = pipeline.start(*flags)
    relay.wait_until_said("consumers get it in parts")
    relay.wait_for(lambda: written(pipeline, "read_committed") > 0, "the first part")
    relay.kill()
    pipeline.send()

    assert_each_change_once_and_in_order(pipeline)


def test_a_transaction_that_the_broker_aborted_is_sent_again(pipeline):
    pipeline.capture()
    insert(pipeline, 300)
    slow = ["transaction.timeout.ms=5000", "queue.buffering.max.messages=10", "linger.ms=50"]
    relay = pipeline.start("--once", *(word for setting in slow for word in ("-X", setting)))
    relay.wait_for(lambda: written(pipeline) > 0, "the first messages")

    relay.process.send_signal(signal.SIGSTOP)
    pipeline.read()  # This ends only when the broker has given the transaction up.
    relay.process.send_signal(signal.SIGCONT)

    assert relay.wait() == 0, relay.said
    assert_each_change_once_and_in_order(pipeline)


@pytest.mark.parametrize("flags", [[], ["-X", "message.max.bytes=9000000"]], ids=["us", "broker"])
def test_a_record_that_is_too_large_stops_it(pipeline, db, flags):
    pipeline.capture()
    insert(pipeline, 1)
    db.sql(
        "INSERT INTO t (note) VALUES ('small');"
        "INSERT INTO t (note) SELECT string_agg(md5(i::text), '') FROM generate_series(1, 70000) i"
    )
    insert(pipeline, 1)
    large = read_changes(pipeline.log)[2]

    said = pipeline.send(*flags, status=1)

    assert f"table public.t at {large['lsn']}:1 is too large" in said
    assert "max.message.bytes" in said and "-X message.max.bytes" in said
    assert [record.key for record in pipeline.read()] == [{"id": 1}]

    pipeline.broker.configure_topic(f"{pipeline.prefix}.public.t", "max.message.bytes", "9000000")
    pipeline.send("-X", "message.max.bytes=9000000")
    assert_each_change_once_and_in_order(pipeline)


def test_kafkas_position_counts_and_the_subscriber_follows(pipeline):
    insert(pipeline, 3)
    pipeline.send("--subscriber", "first")
    insert(pipeline, 3)
    pipeline.send("--subscriber", "second")

    assert_each_change_once_and_in_order(pipeline)
    assert len(read_changes(pipeline.log, "--subscriber", "first")) == 3
    assert read_changes(pipeline.log, "--subscriber", "second") == []


def test_falling_off_the_log_is_an_error(pipeline):
    pipeline.capture()
    pipeline.send()
    pipeline.db.sql("CREATE TABLE t (id serial PRIMARY KEY, note text)")
    for _ in range(8):
        pipeline.db.sql("INSERT INTO t (note) SELECT md5(i::text) FROM generate_series(1, 5000) i")
    capture = pipeline.spawn(pipeline.capture_command("--segment-size=64kB", "--max-size=128kB"))
    listing = ["subscribers", "--log", pipeline.log]
    capture.wait_for(lambda: re.search("fell.off", changelog(*listing).stdout), "retention")

    said = pipeline.send(status=1)

    assert "fallen off the end" in said and "pg_changelog-position" in said
    assert pipeline.read() == []


def test_another_databases_prefix_is_refused(pipeline, create_database, tmp_path):
    insert(pipeline, 1)
    pipeline.send()
    (tmp_path / "other").mkdir()
    other = Pipeline(create_database(), pipeline.broker, tmp_path / "other")
    other.prefix = pipeline.prefix
    insert(other, 1)

    assert "this topic prefix belongs to" in other.send(status=1)
    assert_each_change_once_and_in_order(pipeline)


def test_settings_come_from_a_file(pipeline, tmp_path):
    insert(pipeline, 1)
    file = tmp_path / "kafka.properties"
    file.write_bytes(b"\xef\xbb\xbf# Too long\r\n\r\n transaction.timeout.ms = 900001 \r\n")

    assert "transaction.max.timeout.ms" in pipeline.send("--config", file, status=1)
    pipeline.send("--config", file, "-X", "transaction.timeout.ms=60000")
    assert_each_change_once_and_in_order(pipeline)


def test_sasl(db, tmp_path):
    login = "org.apache.kafka.common.security.plain.PlainLoginModule required"
    properties = [
        "listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name=PLAINTEXT",
        "sasl.enabled.mechanisms=PLAIN",
        "sasl.mechanism.inter.broker.protocol=PLAIN",
        f"listener.name.plaintext.plain.sasl.jaas.config={login}"
        ' username="ann" password="a=b#c" user_ann="a=b#c";',
    ]
    guarded = Broker(*(word for setting in properties for word in ("-c", setting)))
    try:
        pipeline = Pipeline(db, guarded, tmp_path)
        client = {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "PLAIN",
            "sasl.username": "ann",
            "sasl.password": "a=b#c",
        }
        guarded.settings |= client
        file = tmp_path / "kafka.properties"
        file.write_text("".join(f"{name}={value}\n" for name, value in client.items()))
        insert(pipeline, 1)

        said = pipeline.send("--config", file, "-X", "sasl.password=hush", status=1)
        assert "refused the login" in said and "hush" not in said
        pipeline.send("--config", file)
        assert_each_change_once_and_in_order(pipeline)
    finally:
        guarded.control("remove")
