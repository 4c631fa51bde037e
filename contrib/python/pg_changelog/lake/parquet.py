"""Which columns of a Parquet file get statistics."""

import pyarrow as pa


def bounded_columns(schema: pa.Schema) -> list[str]:
    """Returns the columns whose minimum and maximum Parquet states correctly.

    Parquet's bounds of floats leave NaN out, so an engine that orders NaN last would skip its rows.
    Writers select by path, and a name that ends in .list.element may be a list column's path.
    """
    return [
        field.name
        for field in schema
        if not pa.types.is_floating(field.type)
        and not pa.types.is_nested(field.type)
        and not field.name.endswith(".list.element")
    ]
