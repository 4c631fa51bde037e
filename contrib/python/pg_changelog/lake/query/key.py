"""The key that `audit` is asked about, as text that is the same in every shape."""

import re
from collections.abc import Sequence
from decimal import Decimal

import pyarrow as pa

from pg_changelog import Column as SourceColumn
from pg_changelog.lake import cells
from pg_changelog.lake.engine import Connection, literal, value
from pg_changelog.lake.errors import LakeError
from pg_changelog.lake.history import History
from pg_changelog.lake.query import values
from pg_changelog.lake.shapes import Shape

_BPCHAR, _UUID = 1042, 2950


class Key:
    """The columns that the user named, as of the latest shape that has them all."""

    def __init__(self, history: History, given: Sequence[tuple[str, str]]) -> None:
        self.given = given
        for shape in reversed(history.shapes):
            found = [_find(shape, name) for name, _ in given]
            self.shape, self.columns = shape, [column for column in found if column]
            if all(found) and set(shape.key) <= {column.id for column in self.columns}:
                return
        table = history.shapes[-1].table
        wanted = " ".join(f"{column.name}=VALUE" for column in table.key)
        raise LakeError(
            f"{', '.join(name for name, _ in given)} is not the key of {history.name}",
            f"write --key {wanted}"
            if wanted
            else f"name some of its columns: {', '.join(c.name for c in table.columns)}",
        )

    def numbers(self, shape: Shape) -> list[int]:
        """Finds the columns by id or, in another table, by name. Empty if one is missing."""
        field = "id" if shape.table_id == self.shape.table_id else "name"
        places = {getattr(column, field): n for n, column in enumerate(shape.table.columns)}
        found = [places.get(getattr(column, field), -1) for column in self.columns]
        return [] if -1 in found else found

    def of_row(self, shape: Shape) -> str:
        """SQL for the key of a row of cells; NULL if it is unknown."""
        numbers = self.numbers(shape)
        texts = [values.cell_text(f"c{n}", shape.columns[n].arrow) for n in numbers]
        if not numbers:
            return "NULL::VARCHAR"
        return f"CASE WHEN NOT {cells.any_unknown(numbers)} THEN {self._joined(texts)} END"

    def wanted(self, connection: Connection) -> str:
        columns = [self.shape.columns[n] for n in self.numbers(self.shape)]
        types = cells.sql_types(connection, columns)
        texts = [
            _as_stored(typed, own, column.arrow, sql_type)
            for (_, typed), own, column, sql_type in zip(
                self.given, self.columns, columns, types, strict=True
            )
        ]
        return str(value(connection, f"SELECT {self._joined(texts)}"))

    def _joined(self, texts: Sequence[str]) -> str:
        trimmed = (
            f"rtrim({text}, ' ')" if column.base_type.oid == _BPCHAR else text
            for text, column in zip(texts, self.columns, strict=True)
        )
        return f"to_json([{', '.join(trimmed)}])::VARCHAR"


def _find(shape: Shape, typed: str) -> SourceColumn | None:
    names = {column.name: column for column in shape.table.columns}
    unquoted = typed[1:-1].replace('""', '"') if re.fullmatch('".*"', typed) else typed.lower()
    return names.get(typed) or names.get(unquoted)


def _as_stored(typed: str, own: SourceColumn, arrow: pa.DataType, sql_type: str) -> str:
    """SQL for the text that the history has for a value, however it was spelled."""
    if own.base_type.oid == _UUID or pa.types.is_binary(arrow):
        return literal(typed.lower())
    if pa.types.is_integer(arrow) or pa.types.is_decimal(arrow):
        # A cast would round 1.5 to another row's key.
        if not re.fullmatch(r"\s*[-+]?\d*\.?\d+\s*", typed, re.ASCII):
            return literal(typed)
        number = Decimal(typed)
        text = f"{number:.{getattr(arrow, 'scale', 0)}f}"
        return literal(text if Decimal(text) == number else typed)
    if pa.types.is_list(arrow) or typed.endswith(" BC"):
        return literal(typed)
    cast = f"TRY_CAST({literal(typed)} AS {sql_type})"
    is_time = pa.types.is_temporal(arrow)
    fits = f"CASE WHEN isfinite({cast}) THEN {cast} END" if is_time else cast
    return f"coalesce({values.text(f'({fits})', arrow)}, {literal(typed)})"
