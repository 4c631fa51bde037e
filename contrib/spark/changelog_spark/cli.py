"""The command line, and the streaming query."""

import argparse
import os
import sys
from collections.abc import Sequence

from pyspark.errors import StreamingQueryException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from changelog_spark import JobError, lists, times
from changelog_spark.bronze import Bronze, TableName, names_in
from changelog_spark.files import FileSource
from changelog_spark.kafka import KafkaSource
from changelog_spark.silver import Silver

Source = KafkaSource | FileSource


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("expected NAME=VALUE")
    return name.strip(), value.strip()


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
    add("--tables", metavar="LIST", type=lists.items, help="only these: public.orders, sales.*")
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
    try:
        for table in (*(arguments.tables or ()), *dict(arguments.key)):
            lists.check_table(table)
        arguments.option = [
            (name, times.option(value) if name.lower() in times.TIME_OPTIONS else value)
            for name, value in arguments.option
        ]
        arguments.interval = times.interval(arguments.interval)
    except ValueError as error:
        parser.error(str(error))
    return arguments


def _choose_source(arguments: argparse.Namespace, seen: set[TableName]) -> Source:
    options = dict(arguments.option)
    if arguments.files:
        keys = {table: lists.items(columns) for table, columns in arguments.key}
        return FileSource(arguments.files, keys, options, arguments.tables, seen)
    return KafkaSource(arguments.brokers, arguments.topic_prefix, options)


def apply_changes(changes: DataFrame, target: str, tables: Sequence[str] | None) -> set[TableName]:
    """Running this twice for the same changes does no harm, so a restart needs nothing more.

    Returns the names of the tables that it met, wanted or not.
    """
    names = names_in(changes) if tables else set()
    if tables:
        wanted = [F.lit(list(name)) for name in names if lists.wants(tables, name)]
        changes = changes.where(F.array("schema", "table").isin(wanted))
    bronze = Bronze(changes.sparkSession, f"{target}/bronze")
    starts = bronze.add(changes)
    for table, start in starts.items():
        Silver(bronze, table, f"{target}/silver").catch_up(start)
    return names | starts.keys()


def _warn_of_unmatched(arguments: argparse.Namespace, seen: set[TableName], bronze: Bronze) -> None:
    def warnings(known: set[TableName]) -> list[str]:
        of_tables = lists.unmatched("--tables", arguments.tables or (), known)
        return of_tables + lists.unmatched("--key", dict(arguments.key), known)

    # Bronze is read only if this run has not seen them all.
    for warning in warnings(seen) and warnings(seen | bronze.names()):
        print(f"changelog-spark: warning: {warning}", file=sys.stderr, flush=True)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(argv)
    seen: set[TableName] = set()
    source = _choose_source(arguments, seen)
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
                seen.update(apply_changes(changes, target, arguments.tables))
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
        query = writer.start()
        query.processAllAvailable()
        _warn_of_unmatched(arguments, set(seen), Bronze(spark, f"{target}/bronze"))
        query.awaitTermination()
    except StreamingQueryException:
        if not refusals:
            raise
        print(f"changelog-spark: error: {refusals[0]}", file=sys.stderr)
        return 1
    return 0
