"""What a run of one table's changes amounts to."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from changelog_spark import values
from changelog_spark.bronze import union
from changelog_spark.shapes import Field, Shape, is_listed

AT = ("lsn", "seq", "step")


@dataclass(frozen=True)
class Summary:
    descriptions: frozenset[str]
    truncates: bool
    deletes: bool
    moves: bool
    gaps: bool

    @classmethod
    def of(cls, changes: DataFrame) -> "Summary":
        """This brings one line for each description of the table to the driver."""
        lines = (
            changes.groupBy("description")
            .agg(
                F.max(F.col("op") == "truncate").alias("truncates"),
                F.max(F.col("op").isin("delete", "update")).alias("deletes"),
                F.max(F.col("other_key").isNotNull()).alias("moves"),
                F.max(F.col("unavailable").isNotNull()).alias("gaps"),
            )
            .collect()
        )
        descriptions = frozenset(line.description for line in lines if line.description)
        flags = ("truncates", "deletes", "moves", "gaps")
        return cls(descriptions, *(any(line[flag] for line in lines) for flag in flags))


def truncates(changes: DataFrame) -> DataFrame:
    last = F.max(F.struct("lsn", "seq", "step")).alias("emptied_at")
    emptied = changes.where(F.col("op") == "truncate")
    return emptied.groupBy(F.col("partition_id").alias("emptied")).agg(last)


def _decode(changes: DataFrame, theirs: Shape, shape: Shape) -> DataFrame:
    def cell_of(field: Field) -> Column:
        name = F.lit(field.name)
        cell = field.read(F.try_element_at("members", name), F.try_element_at("rescued", name))
        is_sent = F.map_contains_key("members", field.name)
        return F.when(is_sent & ~is_listed(F.col("unavailable"), field.name), cell)

    def old_cell_of(field: Field) -> Column:
        return field.read(F.try_element_at("old_members", F.lit(field.name)), F.lit(None))

    rows = changes.where(
        (F.col("description") == theirs.description) & ~F.col("op").isin("truncate", "ddl")
    ).withColumns(
        {"members": values.members(F.col("row")), "old_members": values.members(F.col("other_key"))}
    )
    old = dict(zip(shape.cells, shape.cells_from(rows, theirs, old_cell_of), strict=True))
    old_key = F.struct(*(old[cell] for cell in shape.key_cells))
    return rows.select(
        F.struct(*AT).alias("at"),
        "op",
        "partition_id",
        F.when(F.col("other_key").isNotNull(), old_key).alias("old_key"),
        *shape.cells_from(rows, theirs, cell_of),
    )


def live_changes(
    changes: DataFrame, shapes: Sequence[Shape], shape: Shape, has_truncates: bool = True
) -> DataFrame:
    """The changes to rows, in any of `shapes`, that no truncate has overtaken, as our cells."""
    rows = union(_decode(changes, theirs, shape) for theirs in shapes or [shape])
    if not has_truncates:
        return rows
    covers = F.col("emptied").isNull() | (F.col("emptied") == F.col("partition_id"))
    overtaken = covers & (F.col("at") < F.col("emptied_at"))
    return rows.join(F.broadcast(truncates(changes)), overtaken, "left_anti")


def as_inserts(rows: DataFrame, theirs: Shape, shape: Shape) -> DataFrame:
    """Rows that have the cells of `theirs`, as changes that insert them with those of `shape`."""
    names = {field.id: cell for field, cell in zip(theirs.fields, theirs.cells, strict=True)}
    cells = shape.cells_from(rows, theirs, lambda field: F.col(names[field.id]))
    return rows.select("at", F.lit("insert").alias("op"), "partition_id", *cells)


def fold(rows: DataFrame, shape: Shape, by: Sequence[str]) -> DataFrame:
    """One row for each group: its last position, and each cell as it was last known.

    Only changes since the group's last insert count. `born` is that insert's position, if there
    is one, and `old_key` the key that the row had before it.
    """
    at, op = F.col("at"), F.col("op")
    born = F.max(F.when(op == "insert", at)).over(Window.partitionBy(*by))
    tells = (op != "delete") & F.coalesce(at >= F.col("born"), F.lit(True))
    cells = [
        F.max_by(cell, F.when(tells & F.col(cell).isNotNull(), at)).alias(cell)
        for cell in shape.cells
        if cell not in by
    ]
    return (
        rows.withColumn("born", born)
        .groupBy(*by)
        .agg(
            F.max(at).alias("at"),
            F.max_by(op == "delete", at).alias("gone"),
            F.max("born").alias("born"),
            F.max_by("old_key", F.when(op == "insert", at)).alias("old_key"),
            *cells,
        )
    )


def complete(rows: DataFrame, earlier: DataFrame, shape: Shape, match: Column) -> DataFrame:
    """Fill the unknown cells of `rows` from `earlier`. In `match` they are named new and old."""
    filled = {cell: F.coalesce(f"new.{cell}", f"old.{cell}") for cell in shape.cells}
    columns = (filled.get(name, F.col(f"new.{name}")).alias(name) for name in rows.columns)
    return rows.alias("new").join(earlier.alias("old"), match, "left").select(*columns)


def all_equal(names: Sequence[str]) -> Column:
    pairs = (F.col(f"new.{name}").eqNullSafe(F.col(f"old.{name}")) for name in names)
    return functools.reduce(lambda left, right: left & right, pairs)


def any_unknown(cells: Sequence[str]) -> Column:
    return functools.reduce(lambda found, cell: found | F.col(cell).isNull(), cells, F.lit(False))


def trace_moves(pending: DataFrame, history: DataFrame, shape: Shape) -> DataFrame:
    """Find the unknown cells of rows under the keys that they had before, one key at a time.

    The old key's changes may be in a Kafka partition that lags. They are all here once the delete
    that ends them is; until then the cells stay unknown.
    """
    key = F.struct(*shape.key_cells)
    history = history.withColumn("key", key)
    pending = pending.withColumns({"key": key, "until": F.col("at")})
    results = []
    while True:
        wanted = pending.select("partition_id", "key", "until").distinct().alias("new")
        before = all_equal(["partition_id", "key"]) & (F.col("old.at") <= F.col("new.until"))
        place = ["partition_id", "key", "until"]
        lives = wanted.join(history.alias("old"), before).select("old.*", "new.until")
        lives = fold(lives, shape, place).where(F.col("at") == F.col("until")).localCheckpoint()
        pending = complete(pending, lives, shape, all_equal(place)).localCheckpoint()

        further = lives.where(F.col("old_key").isNotNull()).alias("old")
        goes_on = all_equal(place) & any_unknown([f"new.{cell}" for cell in shape.cells])
        results.append(pending.alias("new").join(further, goes_on, "left_anti"))
        moved_at = F.col("old.born").withField("step", F.lit(0))
        pending = (
            pending.alias("new")
            .join(further, goes_on)
            .select(
                *(f"new.{name}" for name in pending.columns[:-2]),
                F.col("old.old_key").alias("key"),
                moved_at.alias("until"),
            )
        )
        if pending.isEmpty():
            return union(results).drop("key", "until")


def surviving(rows: DataFrame, shape: Shape) -> DataFrame:
    """Without a key, each delete takes away the oldest of the earlier rows that equal its own."""
    same = Window.partitionBy("partition_id", *shape.cells)
    is_insert, is_delete = F.col("op") == "insert", F.col("op") == "delete"
    counted = rows.withColumns(
        {
            "inserts": F.count_if(is_insert).over(same.orderBy("at")),
            "deletes": F.count_if(is_delete).over(same.orderBy("at")),
        }
    )
    in_vain = F.greatest(F.max(F.col("deletes") - F.col("inserts")).over(same), F.lit(0))
    taken = F.max("deletes").over(same) - in_vain
    return counted.withColumn("kept", is_insert & (F.col("inserts") > taken)).where("kept")
