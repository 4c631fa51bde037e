"""A table's columns at some time, and rows as cells.

While rows are worked on, column i is the cell `c{i}`, so that no name of the user's can clash with
ours. A cell is null where the value is unknown, and otherwise what `values.cell` makes.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from changelog_spark import values

OWN_COLUMNS = ("_lsn", "_seq", "_partition_id", "_unknown_columns", "_rescued")

# The changes of Spark type that PostgreSQL can make without rewriting the table.
RELABELLED = {
    ("decimal", "decimal"),
    ("decimal", "string"),
    ("timestamp", "timestamp_ntz"),
    ("timestamp_ntz", "timestamp"),
}


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


@dataclass(frozen=True)
class Field:
    id: int | str  # Landed files have no ids, so there it is the name.
    name: str
    type: str
    fill: Any = None
    rescued: bool = False
    is_fill_known: bool = True

    def read(self, text: Column, rescued: Column) -> Column:
        return values.cell(self.type, text, rescued.cast("string"))

    def of_older_rows(self) -> Column:
        if isinstance(self.id, str) or not self.is_fill_known:
            return F.when(F.lit(False), self.read(F.lit(None).cast("string"), F.lit(None)))
        is_text = self.fill is None or isinstance(self.fill, str)
        text = F.lit(self.fill if is_text else json.dumps(self.fill)).cast("string")
        return self.read(text, values.rescued_text(text) if self.rescued else F.lit(None))


@dataclass(frozen=True)
class Shape:
    description: str
    table_id: int | None
    fields: tuple[Field, ...]
    key: tuple[str, ...]
    storage: int | None

    @classmethod
    def parse(cls, description: str) -> "Shape":
        table = json.loads(description)
        fields = tuple(
            Field(c["id"], c["name"], c["type"], c.get("fill"), c.get("rescued", False))
            for c in table["columns"]
        )
        return cls(description, table.get("id"), fields, tuple(table["key"]), table.get("storage"))

    @property
    def stores_rows(self) -> bool:
        return self.storage != 0

    @property
    def cells(self) -> list[str]:
        return [f"c{i}" for i in range(len(self.fields))]

    @property
    def key_cells(self) -> list[str]:
        names = [field.name for field in self.fields]
        return [f"c{names.index(name)}" for name in self.key]

    @property
    def key_ids(self) -> frozenset[int | str]:
        return frozenset(field.id for field in self.fields if field.name in self.key)

    @property
    def forgotten(self) -> list[int | str]:
        """The columns whose value in older rows the stream does not give."""
        return [field.id for field in self.fields if not field.is_fill_known]

    def stores_like(self, other: "Shape") -> bool:
        def storage(shape: Shape) -> object:
            return shape.table_id, [(f.id, f.name, f.type) for f in shape.fields]

        return storage(self) == storage(other)

    def cells_from(
        self, frame: DataFrame, earlier: "Shape", cell_of: Callable[[Field], Column]
    ) -> list[Column]:
        """Our cells for rows of `frame` that have another shape, whose cells `cell_of` gives."""
        theirs = {field.id: field for field in earlier.fields}
        cells = []
        for name, field in zip(self.cells, self.fields, strict=True):
            if field.id not in theirs:
                cell = field.of_older_rows()
            elif theirs[field.id].type == field.type:
                cell = cell_of(theirs[field.id])
            else:
                cell = _retyped(frame, cell_of(theirs[field.id]), field)
            cells.append(cell.alias(name))
        return cells

    def stored_cells(self, silver: DataFrame, stored: "Shape") -> DataFrame:
        """The rows of a silver table that has the shape `stored`, as our cells."""

        def cell_of(field: Field) -> Column:
            text = F.try_element_at("_rescued", F.lit(field.name))
            cell = F.struct(F.col(quoted(field.name)).alias("value"), text.alias("text"))
            return F.when(~is_listed(F.col("_unknown_columns"), field.name), cell)

        at = F.struct(
            F.col("_lsn").alias("lsn"), F.col("_seq").alias("seq"), F.lit(1).alias("step")
        )
        return silver.select(
            at.alias("at"),
            F.col("_partition_id").alias("partition_id"),
            *self.cells_from(silver, stored, cell_of),
        )

    def stored_columns(self) -> list[Column]:
        """The inverse of `stored_cells`."""
        pairs = [(f.name, F.col(cell)) for f, cell in zip(self.fields, self.cells, strict=True)]
        unknown = F.array_compact(F.array(*(F.when(cell.isNull(), name) for name, cell in pairs)))
        texts = F.create_map(
            *(part for name, cell in pairs for part in (F.lit(name), cell["text"]))
        )
        rescued = F.map_filter(texts, lambda _, text: text.isNotNull())
        return [
            *(cell["value"].alias(name) for name, cell in pairs),
            F.col("at.lsn").alias("_lsn"),
            F.col("at.seq").alias("_seq"),
            F.col("partition_id").alias("_partition_id"),
            F.when(F.size(unknown) > 0, unknown).cast("array<string>").alias("_unknown_columns"),
            F.when(F.size(rescued) > 0, rescued).cast("map<string,string>").alias("_rescued"),
        ]


def is_listed(names: Column, name: str) -> Column:
    return F.coalesce(F.array_contains(names, name), F.lit(False))


def _retyped(frame: DataFrame, cell: Column, field: Field) -> Column:
    """A change of type that alters values comes with a reload. Until then they count as unknown."""
    empty = field.read(F.lit(None).cast("string"), F.lit(None))
    old, new = (each.dataType for each in frame.select(cell["value"], empty["value"]).schema)
    if old != new and (old.typeName(), new.typeName()) not in RELABELLED:
        return F.when(cell.isNotNull() & cell["value"].isNull() & cell["text"].isNull(), empty)
    value = cell["value"].try_cast(new)
    kept = cell.isNotNull() & value.try_cast(old).eqNullSafe(cell["value"])
    return F.when(kept, F.struct(value.alias("value"), cell["text"].alias("text")))
