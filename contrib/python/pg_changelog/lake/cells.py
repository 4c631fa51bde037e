"""SQL for a row's values while changes are replayed.

Column number N is the cell `cN`: a struct of the value `v` and the rescued text `r`. The cell
itself is NULL while the value is unknown, so that one expression can copy any of the three.
"""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from pg_changelog.lake.engine import Connection, literal
from pg_changelog.lake.names import quote
from pg_changelog.lake.shapes import Column


def sql_types(connection: Connection, columns: Sequence[Column]) -> list[str]:
    schema = pa.schema([("first", pa.int8()), *((f"v{n}", c.arrow) for n, c in enumerate(columns))])
    return list(map(str, connection.from_arrow(schema.empty_table()).types[1:]))


def null(sql_type: str) -> str:
    return f"{{'v': NULL::{sql_type}, 'r': NULL::VARCHAR}}"


def unknown(sql_type: str) -> str:
    return f"NULL::STRUCT(v {sql_type}, r VARCHAR)"


def pack(value: str, name: str, relation: str, is_plain: bool = False) -> str:
    """Makes a cell from a column of `relation`, which has `_rescued` and `_unknown_columns`.

    If those are all NULL it `is_plain`, which in a wide table saves seconds of planning.
    """
    if is_plain:
        return f"{{'v': {relation}.{value}, 'r': NULL::VARCHAR}}"
    rescued = f"{relation}._rescued::JSON::MAP(VARCHAR, VARCHAR)"
    return (
        f"CASE WHEN list_contains({relation}._unknown_columns, {literal(name)}) THEN NULL "
        f"ELSE {{'v': {relation}.{value}, 'r': ({rescued})[{literal(name)}]}} END"
    )


def unpack(columns: Sequence[Column]) -> str:
    """Selects the cells' values by name, then `_unknown_columns` and `_rescued`."""
    cells = [(f"c{n}", literal(column.name)) for n, column in enumerate(columns)]
    names = ", ".join(f"CASE WHEN {cell} IS NULL THEN {name} END" for cell, name in cells)
    texts = ", ".join(f"{{'k': {name}, 'v': {cell}.r}}" for cell, name in cells)
    any_text = ", ".join(["NULL", *(f"{cell}.r" for cell, _ in cells)])
    entries = f"list_filter([{texts}]::STRUCT(k VARCHAR, v VARCHAR)[], lambda e: e.v IS NOT NULL)"
    return ", ".join(
        [
            *(f"c{n}.v AS {quote(column.name)}" for n, column in enumerate(columns)),
            f"CASE WHEN {any_unknown(range(len(columns)))} THEN "
            f"list_filter([{names}]::VARCHAR[], lambda n: n IS NOT NULL) END AS _unknown_columns",
            f"CASE WHEN coalesce({any_text}) IS NOT NULL "
            f"THEN to_json(map_from_entries({entries}))::VARCHAR END AS _rescued",
        ]
    )


def any_unknown(numbers: Iterable[int]) -> str:
    # A chain of ORs would be too deep for DuckDB's parser in a wide table.
    return f"list_bool_or([{', '.join(['false', *(f'c{n} IS NULL' for n in numbers)])}])"


def digest(numbers: Sequence[int], part: str = "part") -> str:
    """Hashes a row's partition and the text of these cells."""
    texts = (f"c{n}.v::VARCHAR, c{n}.r, if(c{n} IS NULL, '', NULL)" for n in numbers)
    return f"unhex(sha256(to_json([{', '.join([f'({part})::VARCHAR', *texts])}])))"


def key(numbers: Sequence[int], part: str = "part") -> str:
    """A row's identity: its partition and these cells. It is NULL if one of them is unknown."""
    return f"CASE WHEN NOT {any_unknown(numbers)} THEN {digest(numbers, part)} END"


def retype(cell: str, old_type: str, new_type: str) -> str:
    """Casts a cell. A value that the cast would alter is kept as rescued text instead."""
    if old_type == new_type:
        return cell
    value = f"{cell}.v"
    if old_type.startswith("DECIMAL") and old_type.endswith(")"):
        # DuckDB prints 0.5 as .5 where the type has no room for the 0.
        value += f"::DECIMAL(38,{old_type.split(',')[1]}"
    new, text = f"TRY_CAST({value} AS {new_type})", f"coalesce({cell}.r, {value}::VARCHAR)"
    if new_type == "VARCHAR":
        return f"CASE WHEN {cell} IS NOT NULL THEN {{'v': {text}, 'r': NULL::VARCHAR}} END"
    return (
        f"CASE WHEN {cell} IS NULL THEN NULL "
        f"WHEN TRY_CAST({new} AS {old_type}) IS NOT DISTINCT FROM {cell}.v "
        f"THEN {{'v': {new}, 'r': {cell}.r}} ELSE {{'v': NULL::{new_type}, 'r': {text}}} END"
    )
