"""A summary of all changes so far, small enough for the driver.

Changes that differ only in their rows make one line, with their first and last position. Merging
lines gives the same result in any order and with any repeats, as the changes themselves require.
"""

import json
from dataclasses import dataclass

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from changelog_spark.bronze import Bronze, Position, TableName, read_delta

_KEY = ("schema", "table", "partition_id", "description", "deed", "is_truncate")


@dataclass(frozen=True)
class Line:
    name: TableName
    table_id: int | None  # Landed files have none.
    partition_id: int | None
    kind: str  # row, truncate, or the action of a DDL change
    description: str | None
    deed: str | None  # the column `row` of a line of PREFIX.ddl
    first: Position
    last: Position

    @classmethod
    def of(cls, row: Row) -> "Line":
        told = json.loads(row.deed or "{}") | json.loads(row.description or "{}")
        kind = told.get("action", "truncate" if row.is_truncate else "row")
        name = TableName(row["schema"], row["table"])
        ends = tuple(row.first), tuple(row.last)
        return cls(name, told.get("id"), row.partition_id, kind, row.description, row.deed, *ends)


def _merge(lines: DataFrame) -> DataFrame:
    return lines.groupBy(*_KEY).agg(F.min("first").alias("first"), F.max("last").alias("last"))


def _summarize(changes: DataFrame) -> DataFrame:
    at = F.struct("lsn", "seq")
    deed = F.when(F.col("description").isNull() | (F.col("op") == "ddl"), F.col("row"))
    added = {"deed": deed, "is_truncate": F.col("op") == "truncate", "first": at, "last": at}
    return _merge(changes.withColumns(added))


def _stored(path: str, bronze: Bronze) -> DataFrame | None:
    """Where there is no timeline, bronze gives it."""
    if (lines := read_delta(bronze.spark, path)) is not None:
        return lines
    changes = read_delta(bronze.spark, bronze.path)
    return None if changes is None else _summarize(changes)


def extend(path: str, changes: DataFrame, bronze: Bronze) -> tuple[list[Line], list[Line]]:
    """Add changes to the stored timeline. Returns their own lines, and then all."""
    news = _summarize(changes).localCheckpoint()
    stored = _stored(path, bronze)
    lines = news if stored is None else _merge(stored.unionByName(news)).localCheckpoint()
    lines.coalesce(1).write.format("delta").mode("overwrite").save(path)
    return [*map(Line.of, news.collect())], [*map(Line.of, lines.collect())]


def names(path: str, bronze: Bronze) -> set[TableName]:
    lines = _stored(path, bronze)
    return set() if lines is None else {Line.of(row).name for row in lines.collect()}
