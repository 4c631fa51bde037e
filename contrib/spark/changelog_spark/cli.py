"""The command line, and the streaming query."""

import argparse
import os
import sys
from collections.abc import Sequence

from pyspark.errors import StreamingQueryException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from changelog_spark import JobError
from changelog_spark.bronze import Bronze
from changelog_spark.files import FileSource
from changelog_spark.kafka import KafkaSource
from changelog_spark.silver import Silver

Source = KafkaSource | FileSource


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("expected NAME=VALUE")
    return name.strip(), value.strip()


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Keeps Delta tables equal to PostgreSQL's.")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--brokers", metavar="LIST", help="read the topics of changelog-kafka")
    source.add_argument(
        "--files", metavar="PATH", help="read the Parquet that changelog-lake lands"
    )
    add = parser.add_argument
    add("--target", metavar="PATH", required=True, help="holds bronze, silver and the checkpoint")
    add("--topic-prefix", metavar="PREFIX", default="changelog", help="default: %(default)s")
    add("--tables", metavar="LIST", type=_names, help="only these: public.orders, sales.items")
    for flag, form, purpose in (
        ("--key", "SCHEMA.TABLE=COLUMNS", "with --files: a table's key"),
        ("--option", "NAME=VALUE", "an option of Spark's source, such as maxOffsetsPerTrigger"),
    ):
        add(flag, metavar=form, type=_assignment, action="append", default=[], help=purpose)
    add("--interval", metavar="TIME", default="5 seconds", help="default: %(default)s")
    add("--once", action="store_true", help="stop after what is there now")
    arguments = parser.parse_args(argv)
    if arguments.key and not arguments.files:
        parser.error("--key applies only to --files; Kafka's messages name their key")
    return arguments


def _choose_source(arguments: argparse.Namespace) -> Source:
    options = dict(arguments.option)
    if arguments.files:
        keys = {table: _names(columns) for table, columns in arguments.key}
        return FileSource(arguments.files, keys, options)
    return KafkaSource(arguments.brokers, arguments.topic_prefix, options)


def apply_changes(changes: DataFrame, target: str, tables: Sequence[str] | None) -> None:
    """Running this twice for the same changes does no harm, so a restart needs nothing more."""
    if tables:
        changes = changes.where(F.concat_ws(".", "schema", "table").isin(*tables))
    bronze = Bronze(changes.sparkSession, f"{target}/bronze")
    for table, start in bronze.add(changes).items():
        Silver(bronze, table, f"{target}/silver").catch_up(start)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(argv)
    source = _choose_source(arguments)
    target = arguments.target.rstrip("/")
    if ":/" not in target and not target.startswith("/"):
        target = os.path.abspath(target)
    spark = (
        SparkSession.builder.config(
            "spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension"
        )
        .config(
            "spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog"
        )
        .config("spark.sql.session.timeZone", "UTC")
        .getOrCreate()
    )
    refusals: list[JobError] = []

    def process(batch: DataFrame, _number: int) -> None:
        try:
            if (changes := source.changes(batch)) is not None:
                apply_changes(changes, target, arguments.tables)
        except JobError as refusal:
            refusals.append(refusal)
            raise

    writer = source.stream(spark).writeStream.foreachBatch(process)
    writer = writer.option("checkpointLocation", f"{target}/checkpoint")
    if arguments.once:
        writer = writer.trigger(availableNow=True)
    else:
        writer = writer.trigger(processingTime=arguments.interval)
    try:
        writer.start().awaitTermination()
    except StreamingQueryException:
        if not refusals:
            raise
        print(f"changelog-spark: error: {refusals[0]}", file=sys.stderr)
        return 1
    return 0
