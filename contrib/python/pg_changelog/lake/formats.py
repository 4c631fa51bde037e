"""Writes rows as one file of Parquet, JSON Lines, CSV or Avro."""

import shutil
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq

from pg_changelog.lake import engine, temporary
from pg_changelog.lake.engine import literal
from pg_changelog.lake.names import quote
from pg_changelog.lake.parquet import bounded_columns


def write(table: pa.Table, format: str, sink: pa.NativeFile) -> None:
    if format == "parquet":
        pq.write_table(
            table, sink, compression="zstd", write_statistics=bounded_columns(table.schema)
        )
        return
    if format == "avro":
        from pg_changelog.lake import avro  # Only this format needs fastavro.

        return avro.write(table, sink)
    columns = ", ".join(
        f"{_as_text(f'raw.v{n}', field.type, format)} AS {quote(field.name)}"
        for n, field in enumerate(table.schema)
    )
    options = "FORMAT csv, HEADER" if format == "csv" else "FORMAT json"
    with engine.connect() as connection, closing(temporary.Folder()) as folder:
        connection.register("raw", table.rename_columns([f"v{n}" for n in range(table.shape[1])]))
        path = f"{folder.path}/rows"
        copy = f"COPY (SELECT {columns} FROM raw) TO {literal(path)} ({options})"
        engine.execute(connection, copy)
        with open(path, "rb") as file:
            shutil.copyfileobj(file, sink)


def _as_text(value: str, type: pa.DataType, format: str) -> str:
    """Formats the values that DuckDB's own output would round, or write in a private form."""
    if pa.types.is_list(type):
        items = (
            f"list_transform({value}, lambda item: {_as_text('item', type.value_type, 'jsonl')})"
        )
        return f"to_json({items})" if format == "csv" else items
    if pa.types.is_binary(type):
        return f"to_base64({value})"
    if pa.types.is_timestamp(type):
        return f"strftime({value}, '%Y-%m-%dT%H:%M:%S.%f{'Z' if type.tz else ''}')"
    if pa.types.is_decimal(type):
        digits = f"{value}::DECIMAL(38, {type.scale})::VARCHAR"
        return rf"regexp_replace({digits}, '^(-?)\.', '\10.')"
    if pa.types.is_floating(type):
        word = f"if(isnan({value}), 'NaN', if({value} > 0, 'Infinity', '-Infinity'))"
        finite = f"{value}::VARCHAR"
        if format == "jsonl":
            word, finite = f"to_json({word})", f"{finite}::JSON"
        return f"CASE WHEN NOT isfinite({value}) THEN {word} ELSE {finite} END"
    return value
