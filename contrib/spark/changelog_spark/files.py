"""Changes from the Parquet files that changelog-lake lands."""

import dataclasses
import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, BinaryType, DataType, StringType, StructField, StructType

from changelog_spark import JobError, lists
from changelog_spark.bronze import TableName, as_changes, union
from changelog_spark.shapes import quoted
from changelog_spark.values import members

LANDED = re.compile(r".*/([^/]+)/([^/]+)/[0-9A-Fa-f]{16}-[0-9A-Fa-f]{12}\.(\w+)")
HISTORY_COLUMNS = {
    "_change_type",
    "_commit_timestamp",
    "_commit_version",
    "_sequence",
    "_xid",
    "_changed_columns",
    "_unknown_columns",
    "_context",
    "_rescued",
    "_partition_id",
    "_truncate_reason",
}


def _from_folder(name: str) -> str:
    unescaped = re.sub(rb"~([0-9A-F]{2})", lambda hit: bytes([int(hit[1], 16)]), name.encode())
    return unescaped.decode(errors="replace")


def _type_name(kind: DataType) -> str:
    if isinstance(kind, ArrayType):
        return _type_name(kind.elementType) + "[]"
    if isinstance(kind, BinaryType | StringType):
        return "bytes" if isinstance(kind, BinaryType) else "string"
    return f"sql:{kind.simpleString()}"


def _for_json(field: StructField) -> Column:
    """A cast to a string keeps every digit, which to_json would not do for a timestamp."""
    column, kind = F.col(quoted(field.name)), field.dataType
    is_array = isinstance(kind, ArrayType)
    if not isinstance(getattr(kind, "elementType", kind), BinaryType | StructType):
        column = column.cast("array<string>" if is_array else "string")
    return column.alias(field.name)


def _as_json(fields: Sequence[StructField]) -> Column:
    return F.to_json(F.struct(*map(_for_json, fields)), {"ignoreNullFields": "false"})


def _key_json(fields: Sequence[StructField], key: Sequence[str]) -> Column:
    """The key's values, or their text where they were rescued."""
    texts = (F.try_element_at(members(F.col("_rescued")), F.lit(name)) for name in key)
    values = _as_json([field for field in fields if field.name in key])
    return F.struct(values.alias("values"), F.array(*texts).alias("texts"))


def _op_and_other_key(fields: Sequence[StructField], key: Sequence[str]) -> tuple[Column, Column]:
    """An update's two rows count as a delete and an insert if the key changed or is absent."""
    kind, pair = F.col("_change_type"), Window.partitionBy("_commit_version", "_sequence")
    is_before, is_after = kind == "UPDATE_BEFORE", kind == "UPDATE_AFTER"
    if key:
        is_known = ~F.coalesce(F.arrays_overlap("_unknown_columns", F.lit(list(key))), F.lit(False))
        own = F.when(is_known, _key_json(fields, key))
        old, new = (F.max(F.when(half, own)).over(pair) for half in (is_before, is_after))
        splits = F.coalesce(old != new, F.lit(False))
        other_key = F.when(splits, F.when(is_before, new).otherwise(old)["values"])
    else:
        splits, other_key = F.max(is_before).over(pair), F.lit(None)
    op = (
        F.when(kind == "TRUNCATE", "truncate")
        .when(is_before & ~splits, None)
        .when(is_before | (kind == "DELETE"), "delete")
        .when(is_after & ~splits, "update")
        .otherwise("insert")
    )
    return op, other_key


def _changes(rows: DataFrame, name: TableName, key: Sequence[str]) -> DataFrame:
    fields = [field for field in rows.schema.fields if field.name not in HISTORY_COLUMNS]
    if not fields:  # Such a file holds only the truncate for a dropped or renamed table.
        key = ()
    try:
        key = lists.columns_named(key, [field.name for field in fields])
    except ValueError as missing:
        raise JobError(f"--key names {missing}, which a file of {name} lacks") from None
    columns = [{"id": f.name, "name": f.name, "type": _type_name(f.dataType)} for f in fields]
    kind = F.col("_change_type")
    op, other_key = _op_and_other_key(fields, key)
    return as_changes(
        rows,
        schema=F.lit(name.schema),
        table=F.lit(name.table),
        lsn=F.col("_commit_version"),
        seq=F.col("_sequence"),
        step=kind.isin("INSERT", "UPDATE_AFTER").cast("int"),
        op=op,
        commit_time=F.col("_commit_timestamp"),
        partition_id=F.col("_partition_id"),
        row=F.when(kind != "TRUNCATE", _as_json(fields)),
        other_key=other_key,
        unavailable=F.col("_unknown_columns"),
        rescued=members(F.col("_rescued")),
        description=F.lit(json.dumps({"key": key, "columns": columns}) if fields else None),
    ).where(F.col("op").isNotNull())


@dataclasses.dataclass(frozen=True)
class FileSource:
    path: str
    keys: Mapping[str, Sequence[str]]
    options: Mapping[str, str]
    tables: Sequence[str] | None = None
    seen: set[TableName] = dataclasses.field(default_factory=set)
    """Gains the name of each table that has a file, wanted or not."""

    def stream(self, spark: SparkSession) -> DataFrame:
        """Only the names are streamed, because a stream has one schema and the files have many."""
        reader = spark.readStream.format("binaryFile")
        reader = reader.schema(
            "path string, modificationTime timestamp, length long, content binary"
        )
        options = {"maxFilesPerTrigger": "200", **self.options}
        return reader.options(**options).load(f"{self.path}/*/*").select("path")

    def changes(self, batch: DataFrame) -> DataFrame | None:
        parquet = batch.sparkSession.read.parquet
        alike: dict[tuple[TableName, str], list[str]] = defaultdict(list)
        for (path,) in batch.collect():
            if not (landed := LANDED.fullmatch(path)):
                continue
            if landed[3] != "parquet":
                raise JobError(f'{path} has no types: set format = "parquet" under [files]')
            name = TableName(_from_folder(landed[1]), _from_folder(landed[2]))
            self.seen.add(name)
            if lists.wants(self.tables, name):
                alike[name, parquet(path).schema.json()].append(path)
        frames = [
            _changes(parquet(*paths), name, self._key_of(name))
            for (name, _), paths in alike.items()
        ]
        return union(frames) if frames else None

    def _key_of(self, name: TableName) -> Sequence[str]:
        """The one given for its exact name, or else the first that covers it."""
        covering = (key for table, key in self.keys.items() if lists.covers(table, name))
        return self.keys.get(str(name), next(covering, ()))
