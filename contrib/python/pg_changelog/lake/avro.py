"""Writes rows as an Avro file, through fastavro."""

import re
from typing import Any

import fastavro
import pyarrow as pa

from pg_changelog.lake.names import free_name

_BATCH_ROWS = 2048

# Dates and times go as their numbers, which spares making an object of each.
_TYPES: dict[pa.DataType, tuple[Any, pa.DataType]] = {
    pa.bool_(): ("boolean", pa.bool_()),
    pa.int16(): ("int", pa.int16()),
    pa.int32(): ("int", pa.int32()),
    pa.int64(): ("long", pa.int64()),
    pa.float32(): ("float", pa.float32()),
    pa.float64(): ("double", pa.float64()),
    pa.string(): ("string", pa.string()),
    pa.binary(): ("bytes", pa.binary()),
    pa.date32(): ({"type": "int", "logicalType": "date"}, pa.int32()),
    pa.timestamp("us"): ({"type": "long", "logicalType": "local-timestamp-micros"}, pa.int64()),
    pa.timestamp("us", "UTC"): ({"type": "long", "logicalType": "timestamp-micros"}, pa.int64()),
}


def write(table: pa.Table, sink: pa.NativeFile) -> None:
    names = _names(table.schema.names)
    types = [_type(field.type) for field in table.schema]
    fields = [
        {"name": name, "type": ["null", avro], "default": None, "doc": original}
        for name, (avro, _), original in zip(names, types, table.schema.names, strict=True)
    ]
    plain = pa.schema(zip(names, (arrow for _, arrow in types), strict=True))
    batches = table.rename_columns(names).cast(plain).to_batches(_BATCH_ROWS)
    records = (record for batch in batches for record in batch.to_pylist())
    schema = {"type": "record", "name": "change", "fields": fields}
    fastavro.writer(sink, schema, records, codec="deflate")


def _type(arrow: pa.DataType) -> tuple[Any, pa.DataType]:
    """Returns the Avro type, and the Arrow type whose values fastavro takes for it."""
    if pa.types.is_list(arrow):
        avro, plain = _type(arrow.value_type)
        return {"type": "array", "items": ["null", avro]}, pa.list_(plain)
    if pa.types.is_decimal(arrow):
        digits = {"precision": arrow.precision, "scale": arrow.scale}
        return {"type": "bytes", "logicalType": "decimal", **digits}, arrow
    return _TYPES[arrow]


def _names(originals: list[str]) -> list[str]:
    """Avro takes only ASCII letters, digits and `_`. Others become `_x` and their code."""
    taken, names = {name.lower() for name in originals}, []
    for original in originals:
        name = re.sub(r"^[0-9]|[^A-Za-z0-9_]", lambda found: f"_x{ord(found[0]):X}", original)
        names.append(name if name == original else free_name(name, taken))
        taken.add(names[-1].lower())
    return names
