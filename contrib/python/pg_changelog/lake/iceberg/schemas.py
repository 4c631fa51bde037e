"""Converts between the lake's Arrow schemas and Iceberg's, which number their fields."""

import itertools
import json

import pyarrow as pa
from pyiceberg import types
from pyiceberg.schema import Schema

from pg_changelog.lake.errors import LakeError
from pg_changelog.lake.names import ICEBERG_ROW_ID
from pg_changelog.lake.shapes import holds
from pg_changelog.lake.table import Origins

PROPERTY = "pg_changelog.columns"
"""Says what Iceberg's schema cannot: which integers have 16 bits, and the columns' metadata."""

FIELD_ID = b"PARQUET:field_id"

_ARROW: dict[types.IcebergType, pa.DataType] = {
    types.BooleanType(): pa.bool_(),
    types.IntegerType(): pa.int32(),
    types.LongType(): pa.int64(),
    types.FloatType(): pa.float32(),
    types.DoubleType(): pa.float64(),
    types.StringType(): pa.string(),
    types.BinaryType(): pa.binary(),
    types.DateType(): pa.date32(),
    types.TimestampType(): pa.timestamp("us"),
    types.TimestamptzType(): pa.timestamp("us", "UTC"),
}
_ICEBERG = {arrow: own for own, arrow in _ARROW.items()} | {pa.int16(): types.IntegerType()}


def name_of(field: types.NestedField) -> str:
    """Returns the name that the rest of the lake has for a column."""
    return "_row_id" if field.name == ICEBERG_ROW_ID else field.name


def describe(schema: pa.Schema) -> str:
    short = (pa.int16(), pa.list_(pa.int16()))
    metadata = {
        field.name: {key.decode(): text.decode() for key, text in field.metadata.items()}
        for field in schema
        if field.metadata
    }
    return json.dumps({"short": [f.name for f in schema if f.type in short], "metadata": metadata})


def to_arrow(schema: Schema, description: str | None) -> pa.Schema:
    more = json.loads(description or "{}")
    fields = []
    for field in schema.fields:
        name, arrow = name_of(field), _with_ids(field.field_type, field.name)
        element = arrow.value_type if pa.types.is_list(arrow) else arrow
        if element == pa.int32() and name in more.get("short", ()):
            element = pa.int16()
        arrow = pa.list_(element) if pa.types.is_list(arrow) else element
        fields.append(pa.field(name, arrow, True, more.get("metadata", {}).get(name)))
    return pa.schema(fields)


def for_files(schema: Schema) -> pa.Schema:
    return pa.schema(_field(name_of(f), f.field_type, f.field_id) for f in schema.fields)


def _field(name: str, own: types.IcebergType, id: int) -> pa.Field:
    return pa.field(name, _with_ids(own, name), metadata={FIELD_ID: str(id)})


def _with_ids(own: types.IcebergType, column: str) -> pa.DataType:
    if isinstance(own, types.ListType) and own.element_type.is_primitive:
        return pa.list_(_field("element", own.element_type, own.element_id))
    if isinstance(own, types.DecimalType):
        return pa.decimal128(own.precision, own.scale)
    if own.is_primitive and own in _ARROW:
        return _ARROW[own]
    raise LakeError(f"another program added the column {column} of type {own}", "drop it")


def to_iceberg(schema: pa.Schema, old: Schema | None, origins: Origins, last_id: int) -> Schema:
    """A column keeps the id of its origin if its type allows. New ids come after `last_id`."""
    ids = itertools.count(last_id + 1)
    before = {name_of(field): field for field in old.fields} if old else {}
    fields = []
    for field in schema:
        origin = before.get(origins.get(field.name, ""))
        widened = pa.int32() if field.type == pa.int16() else field.type
        widened = pa.list_(pa.int32()) if field.type == pa.list_(pa.int16()) else widened
        if origin and not holds(widened, _with_ids(origin.field_type, origin.name)):
            origin = None
        id = origin.field_id if origin else next(ids)
        if not pa.types.is_list(field.type):
            own = _primitive(field.type)
        elif origin:
            own = origin.field_type
        else:
            own = types.ListType(next(ids), _primitive(field.type.value_type), False)
        doc = origin.doc if origin else None
        name = ICEBERG_ROW_ID if field.name == "_row_id" else field.name
        fields.append(types.NestedField(id, name, own, required=False, doc=doc))
    return Schema(*fields)


def _primitive(arrow: pa.DataType) -> types.IcebergType:
    if pa.types.is_decimal(arrow):
        return types.DecimalType(arrow.precision, arrow.scale)
    return _ICEBERG[arrow]
