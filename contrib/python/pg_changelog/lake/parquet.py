"""Parquet files: which columns get statistics and dictionaries, and what a footer tells."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

MEMORY = "pg_changelog.bytes"
"""The key in a footer that gives the size of the file's rows as Arrow."""

_SAMPLE_ROWS = 1024


class Bounds(NamedTuple):
    """`low` and `high` are None if the column has nothing but NULLs."""

    low: Any
    high: Any
    has_nulls: bool


class Footer(NamedTuple):
    rows: int
    is_ours: bool
    """False also for the files of older releases."""
    memory: int
    """For another program's file, this is the size without compression."""
    bounds: dict[str, Bounds | None]
    """None where the file does not say."""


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


def repetitive_columns(rows: pa.Table) -> list[str]:
    """Picks the columns that gain from a dictionary. By default Parquet tries one for all."""
    sample = rows.slice(0, _SAMPLE_ROWS)
    return [
        field.name
        for field, values in zip(sample.schema, sample.columns, strict=True)
        if not pa.types.is_nested(field.type) and 2 * len(values.unique()) <= len(values)
    ]


def read_footer(file: pq.ParquetFile, columns: Mapping[str, str | None]) -> Footer:
    """`columns` gives the file's own name for each, or None if the file is older than it."""
    metadata = file.metadata
    groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]
    leaves = (metadata.schema.column(n) for n in range(metadata.num_columns))
    places = {leaf.path: n for n, leaf in enumerate(leaves) if not leaf.max_repetition_level}
    bounds: dict[str, Bounds | None] = dict.fromkeys(columns)
    for name, own in columns.items():
        if own is None:
            bounds[name] = Bounds(None, None, True)
        elif own in places:
            bounds[name] = _bounds([group.column(places[own]) for group in groups])
    stated = (metadata.metadata or {}).get(MEMORY.encode())
    memory = int(stated) if stated else sum(group.total_byte_size for group in groups)
    return Footer(metadata.num_rows, bool(stated), memory, bounds)


def _bounds(chunks: list[pq.ColumnChunkMetaData]) -> Bounds | None:
    lows, highs, nulls = [], [], 0
    for chunk in chunks:
        stated = chunk.statistics
        if stated is None or not stated.has_null_count or chunk.physical_type == "INT96":
            return None
        nulls += stated.null_count
        if stated.null_count == chunk.num_values:
            continue
        if not stated.has_min_max:
            return None
        try:
            lows.append(stated.min)
            highs.append(stated.max)
        except (OverflowError, ValueError):  # Python has no such date, or the text was cut short.
            return None
    return Bounds(min(lows, default=None), max(highs, default=None), nulls > 0)
