"""The job as a user starts it."""

import json

from integration.kafka.spark_support import (
    assert_silver_equals_source,
    bronze_positions,
    spark_settings,
    submit_command,
    submit_environment,
)
from support.programs import read_changes

TABLES = ["pgbench_accounts", "pgbench_history"]


def executors_that_worked(folder):
    lines = (line for file in folder.glob("app-*") for line in file.read_text().splitlines())
    ends = (json.loads(line) for line in lines if '"SparkListenerTaskEnd"' in line)
    return {end["Task Info"]["Executor ID"] for end in ends}


def test_pgbench_with_a_kill_and_two_executors(pipeline, db, tmp_path):
    target, events = tmp_path / "target", tmp_path / "events"
    events.mkdir()
    settings = spark_settings(tmp_path)
    flags = ["--brokers", pipeline.broker.address, "--topic-prefix", pipeline.prefix]
    flags += ["--target", target]

    def run_pgbench():
        assert pipeline.pgbench("--no-vacuum", "--client=2", "--transactions=200").wait() == 0
        pipeline.capture()
        pipeline.send("--partitions", "3", "--tables", ",".join(TABLES))

    assert pipeline.pgbench("--initialize", "--quiet").wait() == 0
    db.sql("DELETE FROM pgbench_accounts WHERE aid > 5000")
    pipeline.capture()
    run_pgbench()

    # It dies inside its first batch: after bronze and one silver table, before the checkpoint.
    command = submit_command(settings | {"spark.master": "local[2]"}, *flags)
    job = pipeline.spawn(command, submit_environment())
    job.wait_for(lambda: any(target.glob("silver/*/*/_delta_log/*.json")), "a silver table")
    job.kill()

    db.sql("DELETE FROM pgbench_accounts WHERE aid % 7 = 0; TRUNCATE pgbench_history")
    run_pgbench()
    cluster = {
        "spark.master": "local-cluster[2,1,600]",
        "spark.executor.memory": "600m",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
        "spark.cores.max": "2",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": str(events),
        "spark.eventLog.compress": "false",
        "spark.eventLog.rolling.enabled": "false",
    }
    job = pipeline.spawn(submit_command(settings | cluster, *flags, "--once"), submit_environment())
    assert job.wait(patience=900) == 0, job.said

    for table in TABLES:
        assert_silver_equals_source(target, db, table)
    positions = bronze_positions(target)
    changes = read_changes(pipeline.log, "--tables", ",".join(TABLES))
    assert len(positions) == len(set(positions)) == len(changes)
    assert len(executors_that_worked(events)) == 2
