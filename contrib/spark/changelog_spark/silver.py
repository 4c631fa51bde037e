"""A silver table: the current rows of one source table.

Changes of different Kafka partitions or files arrive in any order. So silver is never given a batch
itself, but all that bronze holds from the batch's first position on.
"""

import re
from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from changelog_spark import JobError, replay
from changelog_spark.bronze import Bronze, Position, TableName, read_delta
from changelog_spark.replay import Summary
from changelog_spark.shapes import OWN_COLUMNS, Shape, quoted

# In the metadata of the column _lsn, which is replaced together with the rows.
SHAPE_KEY = "pg_changelog.shape.1"


def folder_name(name: str) -> str:
    return re.sub(rb"\W", lambda byte: b"-%02X" % byte[0][0], name.encode()).decode()


def _properties(shape: Shape) -> dict[str, str]:
    """Not every reader of Delta knows these features, so they are on only where they are needed."""
    needed = {}
    if any(re.search(r"[ ,;{}()\n\t=]", field.name) for field in shape.fields):
        needed["delta.columnMapping.mode"] = "name"
    if any(re.search("timestamp(-|_ntz)", field.type) for field in shape.fields):
        needed["delta.feature.timestampNtz"] = "supported"
    return needed


class Silver:
    def __init__(self, bronze: Bronze, name: TableName, root: str) -> None:
        self.bronze = bronze
        self.name = name
        self.path = "/".join([root, *map(folder_name, name)])

    def catch_up(self, start: Position) -> None:
        changes = self.bronze.read(self.name, start).persist()
        try:
            self._apply(changes, Summary.of(changes))
        finally:
            changes.unpersist()

    def _read(self) -> DataFrame:
        return self.bronze.spark.read.format("delta").load(self.path)

    def _apply(self, changes: DataFrame, summary: Summary) -> None:
        table = read_delta(self.bronze.spark, self.path)
        if table is None and not summary.shapes:
            return
        shape = (
            summary.shapes[max(summary.shapes)] if table is None else self._reshape(table, summary)
        )
        self._check_names(shape)
        rows = replay.live_changes(changes, summary, shape)
        if summary.deletes and not shape.key:
            self._overwrite(
                replay.surviving(self._identified(self._history(shape), shape), shape), shape
            )
            return

        if shape.key:
            rows = self._identified(rows, shape) if summary.deletes else rows
            rows = replay.fold(rows, shape, ["partition_id", *shape.key_cells])
        else:
            rows = rows.withColumn("gone", F.lit(False))
        if table is None:
            self._overwrite(rows.where(~F.col("gone")), shape)
        else:
            if summary.truncates:
                self._truncate(replay.truncates(changes))
            self._merge(self._with_stored(rows, shape) if summary.gaps else rows, shape)
        if summary.moves and shape.key:
            self._complete_moved(shape)

    def _history(self, shape: Shape) -> DataFrame:
        changes = self.bronze.read(self.name)
        return replay.live_changes(changes, Summary.of(changes), shape)

    def _identified(self, rows: DataFrame, shape: Shape) -> DataFrame:
        if shape.key:
            lacks_identity = replay.any_unknown(shape.key_cells)
        else:
            lacks_row = (F.col("op") == "delete") & replay.any_unknown(shape.cells)
            lacks_identity = lacks_row | (F.col("op") == "update")
        if not rows.where(lacks_identity).isEmpty():
            raise JobError(
                f"an update or delete of {self.name} does not say which row it changed. With "
                "--files, name the table's key with --key. Otherwise leave the table out with "
                "--tables, or give it a primary key or REPLICA IDENTITY FULL, run changelog "
                "resnapshot, and remove this job's checkpoint folder."
            )
        return rows

    def _check_names(self, shape: Shape) -> None:
        taken = {*OWN_COLUMNS, "_gone"}
        for field in shape.fields:
            if field.name.lower() in taken:
                raise JobError(
                    f"the column {field.name!r} of {self.name} has the name of another, or of one "
                    "that the job adds, and Delta ignores case. Leave the table out with --tables."
                )
            taken.add(field.name.lower())

    def _reshape(self, table: DataFrame, summary: Summary) -> Shape:
        """Bring the table to the newest shape, and give that."""
        stored = Shape.parse(table.schema["_lsn"].metadata[SHAPE_KEY])
        if not summary.shapes:
            return stored
        # Bronze holds nothing later than these changes, so the last of them has the newest shape.
        shape = summary.shapes[max(summary.shapes)]
        if not shape.stores_like(stored):
            self._check_names(shape)
            if _properties(shape).keys() - _properties(stored).keys():
                pairs = ", ".join(f"'{k}' = '{v}'" for k, v in _properties(shape).items())
                self.bronze.spark.sql(
                    f"ALTER TABLE delta.{quoted(self.path)} SET TBLPROPERTIES ({pairs})"
                )
                table = self._read()
            if shape.table_id != stored.table_id:
                table = table.limit(0)
            self._overwrite(shape.stored_cells(table, stored), shape)
        return shape

    def _overwrite(self, rows: DataFrame, shape: Shape) -> None:
        stored = rows.select(*shape.stored_columns())
        stored = stored.withMetadata("_lsn", {SHAPE_KEY: shape.description})
        writer = stored.write.format("delta").mode("overwrite").option("overwriteSchema", "true")
        writer.options(**_properties(shape)).save(self.path)

    def _with_stored(self, rows: DataFrame, shape: Shape) -> DataFrame:
        """An update leaves the values that it does not carry as they are stored."""
        if not shape.key:
            return rows
        same_row = replay.all_equal(["partition_id", *shape.key_cells]) & F.col("new.born").isNull()
        return replay.complete(rows, shape.stored_cells(self._read(), shape), shape, same_row)

    def _complete_moved(self, shape: Shape) -> None:
        incomplete = self._read().where(F.col("_unknown_columns").isNotNull())
        if not incomplete.isEmpty():
            pending = shape.stored_cells(incomplete, shape)
            rows = replay.trace_moves(pending, self._history(shape), shape)
            self._merge(rows.withColumn("gone", F.lit(False)), shape)

    def _run_merge(self, source: DataFrame, conditions: Sequence[str], actions: str) -> None:
        source.createOrReplaceTempView("changelog_changes")
        self.bronze.spark.sql(
            f"MERGE INTO delta.{quoted(self.path)} AS changelog_old USING changelog_changes AS "
            f"changelog_new ON {' AND '.join(conditions)} {actions}"
        )

    def _truncate(self, truncates: DataFrame) -> None:
        conditions = [
            "(changelog_new.emptied IS NULL OR changelog_new.emptied = _partition_id)",
            "named_struct('lsn', _lsn, 'seq', _seq, 'step', 1) < changelog_new.emptied_at",
        ]
        self._run_merge(truncates, conditions, "WHEN MATCHED THEN DELETE")

    def _merge(self, rows: DataFrame, shape: Shape) -> None:
        names = ["_partition_id", *(shape.key or ("_lsn", "_seq"))]
        conditions = [f"changelog_old.{quoted(n)} <=> changelog_new.{quoted(n)}" for n in names]
        for name in shape.key:
            # Keys that Spark's type cannot hold are null, and differ only in their text.
            text = f"_rescued[CAST(X'{name.encode().hex()}' AS string)]"
            conditions.append(f"changelog_old.{text} <=> changelog_new.{text}")
        self._run_merge(
            rows.select(*shape.stored_columns(), F.col("gone").alias("_gone")),
            conditions,
            "WHEN MATCHED AND changelog_new._gone THEN DELETE WHEN MATCHED THEN UPDATE SET * "
            "WHEN NOT MATCHED AND NOT changelog_new._gone THEN INSERT *",
        )
