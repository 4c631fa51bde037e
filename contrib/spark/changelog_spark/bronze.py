"""The bronze table: every change once, untyped, for all tables together."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

# docs/spark.md explains these. A source gives exactly them.
COLUMNS = {
    "schema": "string",
    "table": "string",
    "lsn": "bigint",
    "seq": "bigint",
    "step": "int",
    "op": "string",
    "commit_time": "timestamp",
    "partition_id": "bigint",
    "row": "string",
    "before": "string",
    "other_key": "string",
    "unavailable": "array<string>",
    "rescued": "map<string,string>",
    "description": "string",
}
IDENTITY = ["schema", "table", "lsn", "seq", "step"]

Position = tuple[int, int]


class TableName(NamedTuple):
    schema: str
    table: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.table}"

    def matches(self) -> Column:
        return (F.col("schema") == self.schema) & (F.col("table") == self.table)


def as_changes(frame: DataFrame, **columns: Column) -> DataFrame:
    """The columns that are not given are null."""
    return frame.select(
        *(columns.get(name, F.lit(None)).cast(kind).alias(name) for name, kind in COLUMNS.items())
    )


def union(frames: Iterable[DataFrame]) -> DataFrame:
    return functools.reduce(lambda left, right: left.union(right), frames)


def read_delta(spark: SparkSession, path: str) -> DataFrame | None:
    try:
        table = spark.read.format("delta").load(path)
        return table if table.columns else None
    except AnalysisException as error:
        if error.getCondition() in (
            "PATH_NOT_FOUND",
            "DELTA_TABLE_NOT_FOUND",
            "DELTA_PATH_DOES_NOT_EXIST",
        ):
            return None
        raise


def since(start: Position) -> Column:
    """Spelled out, so that Delta can skip files by their statistics."""
    lsn, seq = start
    return (F.col("lsn") > lsn) | ((F.col("lsn") == lsn) & (F.col("seq") >= seq))


class Bronze:
    def __init__(self, spark: SparkSession, path: str) -> None:
        self.spark = spark
        self.path = path

    def add(self, changes: DataFrame, start: Position) -> None:
        """Append the changes that are new. None of them is before `start`."""
        changes = changes.dropDuplicates(IDENTITY)
        if (stored := read_delta(self.spark, self.path)) is not None:
            changes = changes.join(stored.where(since(start)), IDENTITY, "left_anti")
        changes.write.format("delta").mode("append").save(self.path)

    def read(self, condition: Column, start: Position = (0, 0)) -> DataFrame:
        return self.spark.read.format("delta").load(self.path).where(condition & since(start))
