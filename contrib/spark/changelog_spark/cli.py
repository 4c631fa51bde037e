"""The command line, and the streaming query."""

import argparse
import os
import sys
from collections.abc import Sequence

from pyspark.errors import StreamingQueryException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from changelog_spark import JobError, lists, story, timeline, times
from changelog_spark.bronze import Bronze, TableName
from changelog_spark.files import FileSource
from changelog_spark.kafka import KafkaSource
from changelog_spark.kinesis import KinesisSource
from changelog_spark.silver import Silver

Source = KafkaSource | KinesisSource | FileSource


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
    source.add_argument("--kinesis", metavar="STREAM", help="read the records of changelog-kinesis")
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
    if arguments.kinesis:
        return KinesisSource(arguments.kinesis, options)
    return KafkaSource(arguments.brokers, arguments.topic_prefix, options)


def apply_changes(changes: DataFrame, target: str, tables: Sequence[str] | None) -> set[TableName]:
    """Running this twice for the same changes does no harm, so a restart needs nothing more.

    Returns the names of the tables that it has ever met, wanted or not.
    """
    spark = changes.sparkSession
    bronze = Bronze(spark, f"{target}/bronze")
    changes = changes.persist()
    try:
        news, lines = timeline.extend(f"{target}/timeline", changes, bronze)
        if wanted := [line for line in news if lists.wants(tables, line.name)]:
            names = [F.lit(list(name)) for name in {line.name for line in wanted}]
            chosen = changes.where(F.array("schema", "table").isin(names)) if tables else changes
            bronze.add(chosen, min(line.first for line in wanted))
    finally:
        changes.unpersist()

    stories = story.tell(lines, lambda name: lists.wants(tables, name))
    holders = story.holders(stories)
    touched = {each: start for each in stories if (start := each.first_touched(news)) is not None}
    for name in sorted({name for each in touched for name in each.names}):
        if not lists.wants(tables, name):
            continue
        silver, holder = Silver(bronze, name, f"{target}/silver"), holders.get(name)
        if holder is None or not holder.has_changes:
            silver.vacate()
        elif holder in touched:
            silver.catch_up(holder, touched[holder])
        if holder in touched and (gap := holder.gap or silver.gap):
            _warn(f"silver lacks rows of {name}: {gap}. It has them after the table's next reload.")
    return {line.name for line in lines}


def _warn(warning: str) -> None:
    print(f"changelog-spark: warning: {warning}", file=sys.stderr, flush=True)


def _warn_of_unmatched(arguments: argparse.Namespace, known: set[TableName]) -> None:
    for flag, entries in (("--tables", arguments.tables or ()), ("--key", dict(arguments.key))):
        for warning in lists.unmatched(flag, entries, known):
            _warn(warning)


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
        known = timeline.names(f"{target}/timeline", Bronze(spark, f"{target}/bronze"))
        _warn_of_unmatched(arguments, seen | known)
        query.awaitTermination()
    except StreamingQueryException:
        if not refusals:
            raise
        print(f"changelog-spark: error: {refusals[0]}", file=sys.stderr)
        return 1
    return 0
