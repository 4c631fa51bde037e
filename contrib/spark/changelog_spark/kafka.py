"""Changes from the topics of changelog-kafka, in its default format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from changelog_spark.bronze import as_changes
from changelog_spark.values import members, rescued_text

# Debezium's envelope, and beside it the fields of the lines in PREFIX.ddl.
MESSAGE = """op string, before string, after string,
    source struct<schema: string, table: string, ts_us: bigint>,
    schema string, table string, action string, time string,
    partition struct<schema: string, table: string>"""


def _header(name: str) -> Column:
    named = F.filter("headers", lambda header: header["key"] == name)
    return F.get(named, 0)["value"].cast("string")


def _lsn() -> Column:
    high, low = (F.conv(F.split(_header("changelog.lsn"), "/")[i], 16, 10) for i in (0, 1))
    return F.shiftleft(high.cast("bigint"), 32) + low.cast("bigint")


def _is_ddl(message: Column) -> Column:
    return F.col("topic").rlike(r"\.ddl$") & message["source"].isNull()


def _deed(message: Column) -> Column:
    """What a line of PREFIX.ddl says. Older versions of changelog-kafka did not send the id."""
    table_id = _header("changelog.table-id").cast("bigint")
    action = F.coalesce(message["action"], message["op"])
    return F.when(
        table_id.isNotNull(), F.to_json(F.struct(action.alias("action"), table_id.alias("id")))
    )


def _op(message: Column) -> Column:
    op, is_ddl = message["op"], _is_ddl(message)
    complaint = F.format_string(
        "the topic %s holds a message that is not from changelog-kafka --format debezium, "
        "without --schemas",
        "topic",
    )
    return (
        F.when(is_ddl & ((op == "truncate") | message["action"].isin("drop", "detach")), "truncate")
        .when(is_ddl, F.when(_deed(message).isNotNull(), "ddl"))
        .when(_header("changelog.table").isNull() | op.isNull(), F.raise_error(complaint))
        .when(op == "t", "truncate")
        .when((op == "d") | (F.col("step") == 0), "delete")
        .when((op == "u") & F.col("key").isNotNull(), "update")
        .otherwise("insert")
    )


def _steps(op: Column) -> Column:
    """Without a key, an update can only be applied as a delete and an insert."""
    zero, one = F.lit(0), F.lit(1)
    return (
        F.when((op == "u") & F.col("key").isNull(), F.array(zero, one))
        .when(op.isin("c", "r", "u"), F.array(one))
        .otherwise(F.array(zero))
    )


@dataclass(frozen=True)
class KafkaSource:
    brokers: str
    prefix: str
    options: Mapping[str, str]

    def stream(self, spark: SparkSession) -> DataFrame:
        options = {
            "subscribePattern": rf"{re.escape(self.prefix)}\.(?!message$)[^.]+(\.[^.]+)?",
            "startingOffsets": "earliest",
            "maxOffsetsPerTrigger": "1000000",
            **self.options,
            "kafka.bootstrap.servers": self.brokers,
            "kafka.isolation.level": "read_committed",
            "includeHeaders": "true",
        }
        return spark.readStream.format("kafka").options(**options).load()

    def changes(self, batch: DataFrame) -> DataFrame:
        return changes_of_messages(batch)


def changes_of_messages(batch: DataFrame) -> DataFrame:
    message = F.col("message")
    parsed = F.from_json(F.col("value").cast("string"), MESSAGE, {"mode": "FAILFAST"})
    steps = (
        batch.where(F.col("value").isNotNull())
        .withColumn("message", parsed)
        .withColumn("step", F.explode(_steps(message["op"])))
    )
    row = F.when(F.col("step") == 0, message["before"]).otherwise(message["after"])
    rescued = F.from_json(_header("changelog.rescued"), "array<string>")
    texts = F.map_filter(members(row), lambda name, _: F.array_contains(rescued, name))
    source, partition = message["source"], message["partition"]
    described = _header("changelog.description")
    # With partition-root=off, DDL names a partition under its root, and rows do not.
    stands_alone = F.get_json_object(described, "$.id") == _header("changelog.partition")
    own = F.when(stands_alone, partition)
    return as_changes(
        steps,
        schema=F.coalesce(source["schema"], own["schema"], message["schema"]),
        table=F.coalesce(source["table"], own["table"], message["table"]),
        lsn=_lsn(),
        seq=_header("changelog.seq"),
        step=F.col("step"),
        op=_op(message),
        commit_time=F.coalesce(
            F.timestamp_micros(source["ts_us"]), message["time"].cast("timestamp")
        ),
        partition_id=F.when(own.isNull(), _header("changelog.partition")),
        row=F.when(_is_ddl(message), _deed(message)).otherwise(row),
        before=F.when(F.col("step") == 1, message["before"]),
        other_key=F.coalesce(_header("__debezium.oldkey"), _header("__debezium.newkey")),
        unavailable=F.from_json(_header("changelog.unavailable"), "array<string>"),
        rescued=F.when(
            rescued.isNotNull(), F.transform_values(texts, lambda _, text: rescued_text(text))
        ),
        description=F.coalesce(_header("changelog.table"), described),
    ).where(F.col("op").isNotNull())
