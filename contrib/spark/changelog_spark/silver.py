"""A silver table: the current rows of one source table.

Changes of different Kafka partitions or files arrive in any order. So silver is never given a batch
itself, but all that bronze holds from the batch's first position on. When that cannot be merged, as
after a rename, silver is built anew from all of the table's changes.
"""

import json
import re
from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from changelog_spark import JobError, replay
from changelog_spark.bronze import Bronze, Position, TableName, read_delta, union
from changelog_spark.replay import Summary
from changelog_spark.shapes import OWN_COLUMNS, Shape, quoted
from changelog_spark.story import Story

# In the metadata of the column _lsn, which is replaced together with the rows.
SHAPE_KEY = "pg_changelog.shape.1"
FORGOTTEN_KEY = "pg_changelog.forgotten.1"
# The id in the shape of a table that has lost its rows, because its source has another name now.
VACATED = 0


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


def _stored_shape(table: DataFrame) -> Shape:
    return Shape.parse(table.schema["_lsn"].metadata[SHAPE_KEY])


def _can_merge(table: DataFrame, story: Story, summary: Summary) -> bool:
    stored, shape = _stored_shape(table), story.shape
    shapes = [shape, *story.leaf_shapes(), *(story.shapes[each] for each in summary.descriptions)]
    was_forgotten = json.loads(table.schema["_lsn"].metadata.get(FORGOTTEN_KEY, "[]"))
    kept = {field.id for field in stored.fields} & {field.id for field in shape.fields}
    return (
        stored.table_id == shape.table_id
        and all(each.key_ids == stored.key_ids for each in shapes)
        and not (summary.deletes and not shape.key)
        and kept.intersection(was_forgotten) == kept.intersection(shape.forgotten)
    )


class Silver:
    def __init__(self, bronze: Bronze, name: TableName, root: str) -> None:
        self.bronze = bronze
        self.name = name
        self.path = "/".join([root, *map(folder_name, name)])
        self.gap: str | None = None
        """Why the last `catch_up` has left it unequal to its source."""

    def catch_up(self, story: Story, start: Position) -> None:
        table = read_delta(self.bronze.spark, self.path)
        self._check_names(story.shape)
        if table is None:
            self._rebuild(None, story)
            return
        changes = story.changes(self.bronze, start).persist()
        try:
            summary = Summary.of(changes)
            if _can_merge(table, story, summary):
                self._reshape(table, story.shape)
                self._apply(story, changes, summary)
            else:
                self._rebuild(table, story)
        finally:
            changes.unpersist()

    def vacate(self) -> None:
        """No table has this name now."""
        table = read_delta(self.bronze.spark, self.path)
        if table is not None and (stored := _stored_shape(table)).table_id != VACATED:
            vacated = Shape.parse(json.dumps(json.loads(stored.description) | {"id": VACATED}))
            self._overwrite(vacated.stored_cells(table.limit(0), stored), vacated)

    def _read(self) -> DataFrame:
        return self.bronze.spark.read.format("delta").load(self.path)

    def _apply(self, story: Story, changes: DataFrame, summary: Summary) -> None:
        shape = story.shape
        shapes = [story.shapes[description] for description in summary.descriptions]
        rows = replay.live_changes(changes, shapes, shape, summary.truncates)
        if shape.key:
            rows = self._identified(rows, shape) if summary.deletes else rows
            rows = replay.fold(rows, shape, ["partition_id", *shape.key_cells])
        else:
            rows = rows.withColumn("gone", F.lit(False))
        if summary.truncates:
            self._truncate(replay.truncates(changes))
        self._merge(self._with_stored(rows, shape) if summary.gaps else rows, shape)
        if summary.moves and shape.key:
            self._complete_moved(story)

    def _rebuild(self, table: DataFrame | None, story: Story) -> None:
        changes = story.changes(self.bronze)
        summary = Summary.of(changes)
        parts = []
        for leaves, periods in story.key_periods():
            is_own = F.coalesce("partition_id", F.lit(0)).isin([leaf or 0 for leaf in leaves])
            own = changes.where(is_own | (F.col("op") == "truncate"))
            parts.append(self._replay_periods(own, summary, periods, story.shape))
        if table is not None:
            self._enable_features(_stored_shape(table), story.shape)
        self._overwrite(union(parts), story.shape)
        if summary.moves and story.shape.key and len(parts) == 1:
            self._complete_moved(story)

    def _replay_periods(
        self, changes: DataFrame, summary: Summary, periods: list[list[Shape]], last: Shape
    ) -> DataFrame:
        """The rows that each period leaves are the first that the next finds, by its own key."""
        rows = None
        for shapes, following in zip(periods, [*(p[-1] for p in periods[1:]), last], strict=True):
            shape = shapes[-1]
            own = replay.live_changes(changes, shapes, shape, summary.truncates)
            own = self._identified(own, shape) if summary.deletes else own
            if rows is not None:
                own = own.unionByName(rows, allowMissingColumns=True)
            if shape.key:
                own = replay.fold(own, shape, ["partition_id", *shape.key_cells]).where("NOT gone")
            elif summary.deletes:
                own = replay.surviving(own, shape)
            rows = replay.as_inserts(own, shape, following)
        assert rows is not None
        return rows

    def _identified(self, rows: DataFrame, shape: Shape) -> DataFrame:
        if shape.key:
            lacks_identity = replay.any_unknown(shape.key_cells)
        else:
            lacks_row = (F.col("op") == "delete") & replay.any_unknown(shape.cells)
            lacks_identity = lacks_row | (F.col("op") == "update")
        if rows.where(lacks_identity).isEmpty():
            return rows
        # Only landed files have no table ids, and they do not name the key either.
        if shape.table_id is None and not shape.key:
            raise JobError(
                f"an update or delete of {self.name} does not say which row it changed. Name the "
                "table's key with --key, or leave the table out with --tables."
            )
        self.gap = "an update or delete does not say which row it changed"
        return rows.where(~lacks_identity)

    def _check_names(self, shape: Shape) -> None:
        taken = {*OWN_COLUMNS, "_gone"}
        for field in shape.fields:
            if field.name.lower() in taken:
                raise JobError(
                    f"the column {field.name!r} of {self.name} has the name of another, or of one "
                    "that the job adds, and Delta ignores case. Leave the table out with --tables."
                )
            taken.add(field.name.lower())

    def _enable_features(self, stored: Shape, shape: Shape) -> None:
        if _properties(shape).keys() - _properties(stored).keys():
            pairs = ", ".join(f"'{k}' = '{v}'" for k, v in _properties(shape).items())
            self.bronze.spark.sql(
                f"ALTER TABLE delta.{quoted(self.path)} SET TBLPROPERTIES ({pairs})"
            )

    def _reshape(self, table: DataFrame, shape: Shape) -> None:
        stored = _stored_shape(table)
        if not shape.stores_like(stored):
            self._enable_features(stored, shape)
            self._overwrite(shape.stored_cells(self._read(), stored), shape)

    def _overwrite(self, rows: DataFrame, shape: Shape) -> None:
        stored = rows.select(*shape.stored_columns())
        metadata = {SHAPE_KEY: shape.description, FORGOTTEN_KEY: json.dumps(shape.forgotten)}
        stored = stored.withMetadata("_lsn", metadata)
        writer = stored.write.format("delta").mode("overwrite").option("overwriteSchema", "true")
        writer.options(**_properties(shape)).save(self.path)

    def _with_stored(self, rows: DataFrame, shape: Shape) -> DataFrame:
        """An update leaves the values that it does not carry as they are stored."""
        if not shape.key:
            return rows
        same_row = replay.all_equal(["partition_id", *shape.key_cells]) & F.col("new.born").isNull()
        return replay.complete(rows, shape.stored_cells(self._read(), shape), shape, same_row)

    def _complete_moved(self, story: Story) -> None:
        shape = story.shape
        incomplete = self._read().where(F.col("_unknown_columns").isNotNull())
        if not incomplete.isEmpty():
            pending = shape.stored_cells(incomplete, shape)
            history = replay.live_changes(
                story.changes(self.bronze), [*story.shapes.values()], shape
            )
            rows = replay.trace_moves(pending, history, shape)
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
