"""Which columns of a Parquet file get statistics."""

import pyarrow as pa


def bounded_columns(schema: pa.Schema) -> list[str]:
    """Those whose least and greatest value a footer can state truly.

    Parquet's bounds of floats leave NaN out, so an engine that orders NaN last would skip its rows.
    Writers go by paths, and a column's name may be the path of another's elements.
    """
    return [
        field.name
        for field in schema
        if not pa.types.is_floating(field.type)
        and not pa.types.is_nested(field.type)
        and not field.name.endswith(".list.element")
    ]
