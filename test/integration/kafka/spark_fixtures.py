"""One Spark session for the tests of a file, and batches of Kafka records for the job."""

import importlib
from contextlib import contextmanager

import pyspark
import pytest
from pyspark.sql import SparkSession

from integration.kafka.harness import maven_jars
from integration.kafka.spark_support import ENVIRONMENT, JOB, spark_settings
from support.slot import lsn_number


@contextmanager
def spark_session(folder, more_settings=()):
    """A process keeps its first virtual machine, so every session has the jars of all tests."""
    jars = maven_jars(
        "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0",
        f"org.apache.spark:spark-avro_2.13:{pyspark.__version__}",
        "org.xerial:sqlite-jdbc:3.46.1.3",
        "-org.scala-lang:scala-library",
    )
    settings = spark_settings(folder) | dict(more_settings)
    settings["spark.driver.extraClassPath"] += f":{jars}/*"
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        patch.syspath_prepend(JOB.parent)
        session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
        yield session
        session.stop()


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with spark_session(tmp_path_factory.mktemp("spark")) as session:
        yield session


@pytest.fixture
def job(spark):
    return importlib.import_module("changelog_spark.cli")


@pytest.fixture
def target(tmp_path):
    return tmp_path / "target"


@pytest.fixture
def apply(spark, job, pipeline, target):
    """apply(condition) makes one batch of the Kafka records that meet an SQL condition."""
    source = job.KafkaSource(pipeline.broker.address, pipeline.prefix, {})

    def run_batch(condition="true", tables=None, after="0/0"):
        reader = spark.read.format("kafka").option("subscribePattern", rf"{source.prefix}\..*")
        reader = reader.option("kafka.bootstrap.servers", source.brokers)
        records = reader.option("includeHeaders", "true").load().where(condition)
        changes = source.changes(records).where(f"lsn > {lsn_number(after)}")
        job.apply_changes(changes, str(target), tables)

    return run_batch
