"""Prints a query's rows as a table, JSON Lines or CSV. DuckDB makes the lines."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pg_changelog.lake.engine import Connection, execute, literal, value
from pg_changelog.lake.errors import LakeError, printable
from pg_changelog.lake.large import LargeValues
from pg_changelog.lake.names import free_name
from pg_changelog.lake.query import values

_WIDEST_PADDING = 48
_BATCH_ROWS = 2048


class Field(NamedTuple):
    """A column of the output. All but its name is SQL."""

    name: str
    text: str
    json: str
    unknown: str = "false"
    blank: str = "false"
    """True where the field does not apply, such as the old value of an insert."""


class Rows(NamedTuple):
    fields: Sequence[Field]
    relation: str
    """What follows FROM."""
    order: str
    large: LargeValues


@contextmanager
def open_output(path: str | None) -> Iterator[BinaryIO]:
    """A regular file appears only once it is whole."""
    if path in (None, "-"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    final = Path(str(path))
    in_place = final.is_symlink() or (final.exists() and not final.is_file())
    partial = final if in_place else final.with_name(f".{final.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(final)
    except OSError as error:
        raise LakeError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        if not in_place:
            partial.unlink(missing_ok=True)


def print_rows(connection: Connection, rows: Rows, out: BinaryIO, form: str, raw: bool) -> None:
    if form == "jsonl":
        _print_jsonl(connection, rows, out)
    elif form == "csv":
        _print_csv(connection, rows, out, raw)
    else:
        _print_table(connection, rows, out)


def _list(parts: Iterable[str]) -> str:
    """Makes one list of a row's fields, so that the SQL for a wide table stays short."""
    return f"[{', '.join(parts)}]::VARCHAR[]"


def _joined(items: str, separator: str) -> str:
    """Joins a list's items, leaving out NULLs."""
    return f"coalesce(list_aggregate({items}, 'string_agg', {literal(separator)}), '')"


def _write(connection: Connection, part: str, line: str, rows: Rows, out: BinaryIO) -> None:
    """`part` is SQL over the rows, and `line` is SQL over that."""
    for page in rows.large.pages(connection, rows.relation, rows.order):
        _write_lines(connection, line, f"FROM (SELECT {part} AS part FROM {page})", out)


def _write_lines(connection: Connection, line: str, rest: str, out: BinaryIO) -> None:
    """Stores the lines first, since a query that runs out of memory is tried again."""
    execute(connection, f"CREATE OR REPLACE TABLE lines AS SELECT {line} || chr(10) AS line {rest}")
    for batch in connection.table("lines").to_arrow_reader(_BATCH_ROWS):
        lines = pa.ListArray.from_arrays([0, batch.num_rows], batch["line"])
        out.write(pc.binary_join(lines, "")[0].as_buffer())


def _print_jsonl(connection: Connection, rows: Rows, out: BinaryIO) -> None:
    members = _list(
        f"CASE WHEN NOT ({field.unknown} OR {field.blank}) THEN "
        f"{literal(json.dumps(field.name, ensure_ascii=False) + ':')} "
        f"|| coalesce({field.json}, 'null') END"
        for field in rows.fields
    )
    whole = f"'{{' || {_joined(members, ',')} || '}}'"
    _write(connection, whole, values.harmless("part"), rows, out)


def _csv_line(texts: str, raw: bool, is_terminal: bool) -> str:
    """As in PostgreSQL's CSV, NULL is nothing and the empty text is in quotes."""
    formula = r"regexp_matches(t, '^[ '']*[-=+@\t\r\n]')"
    number = r"regexp_full_match(t, '-([0-9.]+(e[-+]?[0-9]+)?|[Ii]nfinity)')"
    plain = r"""regexp_full_match(t, '[^",\r\n]+') AND t <> '\.'"""
    steps = [] if raw else [f"if({formula} AND NOT {number}, chr(39) || t, t)"]
    steps.append(f"""coalesce(if({plain}, t, '"' || replace(t, '"', '""') || '"'), '')""")
    if is_terminal:
        steps.append(values.harmless("t", keeps_lines=True))
    for step in steps:
        texts = f"list_transform({texts}, lambda t: {step})"
    return _joined(texts, ",")


def _print_csv(connection: Connection, rows: Rows, out: BinaryIO, raw: bool) -> None:
    names = [field.name for field in rows.fields]
    texts = [field.text for field in rows.fields]
    unknown = _list(f"if({field.unknown}, {literal(field.name)}, NULL)" for field in rows.fields)
    listed = f"nullif({_joined(unknown, ', ')}, '')"
    if value(connection, f"SELECT count({listed}) FROM {rows.relation}"):
        names.append(free_name("_unknown_columns", {name.lower() for name in names}))
        texts.append(listed)
    _write_lines(connection, _csv_line(_list(map(literal, names)), raw, out.isatty()), "", out)
    _write(connection, _list(texts), _csv_line("part", raw, out.isatty()), rows, out)


def _table_cells(fields: Sequence[Field]) -> str:
    """Quotes text that is empty, has spaces at an end, or looks like NULL or (unknown)."""
    escaped = f"list_transform({_list(f.text for f in fields)}, lambda t: {values.harmless('t')})"
    misleading = r"regexp_matches(t, '^(NULL|\(unknown\)|)$|^[\s'']|\s$')"
    shown = f"coalesce(if({misleading}, chr(39) || t || chr(39), t), 'NULL')"
    instead = _list(
        f"CASE WHEN {f.blank} THEN '' WHEN {f.unknown} THEN '(unknown)' END" for f in fields
    )
    texts = f"list_transform({escaped}, lambda t: {shown})"
    return f"list_transform(list_zip({instead}, {texts}), lambda pair: coalesce(pair[1], pair[2]))"


def _print_table(connection: Connection, rows: Rows, out: BinaryIO) -> None:
    """A token is longer than any padding, so the widths are right without the large values."""
    shown = _table_cells(rows.fields)
    from_clause = f"FROM (SELECT {shown} AS shown FROM {rows.relation})"
    each = "unnest(list_transform(shown, lambda t, n: {'n': n, 'size': length(t)}), max_depth := 2)"
    longest = f"SELECT n, max(size) FROM (SELECT {each} {from_clause}) GROUP BY n"
    lengths = dict(execute(connection, longest).fetchall())
    names = [printable(field.name) for field in rows.fields]
    widths = [
        max(len(name), min(lengths.get(n, 0), _WIDEST_PADDING)) for n, name in enumerate(names, 1)
    ]
    for words in names, ["-" * width for width in widths]:
        out.write(("  ".join(map(str.ljust, words, widths)).rstrip() + "\n").encode())
    padding = f"repeat(' ', ({widths}::INTEGER[])[n] - length(t))"
    line = _joined(f"list_transform(part, lambda t, n: t || {padding})", "  ")
    _write(connection, shown, f"rtrim({line}, ' ')", rows, out)
