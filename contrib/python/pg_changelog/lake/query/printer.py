"""Prints a query's rows as a table, JSON Lines or CSV. DuckDB makes the lines."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pg_changelog.lake.engine import Connection, execute, literal
from pg_changelog.lake.errors import LakeError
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
    """The row has no such thing, as an insert has no old value."""


class Rows(NamedTuple):
    fields: Sequence[Field]
    source: str
    """What follows FROM."""
    order: str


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


def _joined(separator: str, parts: Sequence[str]) -> str:
    """Leaves out the NULLs."""
    return f"concat_ws({literal(separator)}, {', '.join(['NULL', *parts])})"


def _write(connection: Connection, line: str, rest: str, out: BinaryIO) -> None:
    """Stores the lines first, since a query that runs out of memory is tried again."""
    execute(connection, f"CREATE OR REPLACE TABLE lines AS SELECT {line} || chr(10) AS line {rest}")
    for batch in connection.table("lines").to_arrow_reader(_BATCH_ROWS):
        lines = pa.ListArray.from_arrays([0, batch.num_rows], batch["line"])
        out.write(pc.binary_join(lines, "")[0].as_buffer())


def _with_texts(rows: Rows, texts: Sequence[str]) -> str:
    """A FROM clause that has each text as tN, so that it is computed once."""
    named = "".join(f", {text} AS t{n}" for n, text in enumerate(texts))
    return f"FROM (SELECT * {named} FROM {rows.source})"


def _print_jsonl(connection: Connection, rows: Rows, out: BinaryIO) -> None:
    members = [
        f"CASE WHEN NOT ({field.unknown} OR {field.blank}) THEN "
        f"{literal(json.dumps(field.name, ensure_ascii=False) + ':')} "
        f"|| coalesce({field.json}, 'null') END"
        for field in rows.fields
    ]
    source = _with_texts(rows, [f"'{{' || {_joined(',', members)} || '}}'"])
    _write(connection, values.harmless("t0"), f"{source} ORDER BY {rows.order}", out)


def _csv_field(text: str, raw: bool) -> str:
    """As in PostgreSQL's CSV, NULL is nothing and the empty text is in quotes."""
    if not raw:
        formula = rf"regexp_matches({text}, '^[ '']*[-=+@\t\r\n]')"
        number = rf"regexp_full_match({text}, '-([0-9.]+(e[-+]?[0-9]+)?|[Ii]nfinity)')"
        text = f"if({formula} AND NOT {number}, '''' || {text}, {text})"
    plain = rf"""regexp_full_match({text}, '[^",\r\n]+') AND {text} <> '\.'"""
    return f"""coalesce(if({plain}, {text}, '"' || replace({text}, '"', '""') || '"'), '')"""


def _print_csv(connection: Connection, rows: Rows, out: BinaryIO, raw: bool) -> None:
    names = [field.name for field in rows.fields]
    texts = [field.text for field in rows.fields]
    unknown = [f"CASE WHEN {field.unknown} THEN {literal(field.name)} END" for field in rows.fields]
    listed = f"nullif({_joined(', ', unknown)}, '')"
    if execute(connection, f"FROM {rows.source} SELECT count({listed})").fetchall()[0][0]:
        names.append(free_name("_unknown_columns", {name.lower() for name in names}))
        texts.append(listed)
    line = _joined(",", [_csv_field(f"t{n}", raw) for n in range(len(names))])
    shown = values.harmless("line", keeps_lines=True) if out.isatty() else "line"
    header = _with_texts(rows._replace(source="range(1)"), list(map(literal, names)))
    _write(connection, shown, f"FROM (SELECT {line} AS line {header})", out)
    body = f"FROM (SELECT *, {line} AS line {_with_texts(rows, texts)})"
    _write(connection, shown, f"{body} ORDER BY {rows.order}", out)


def _table_field(field: Field, text: str) -> str:
    misleading = rf"regexp_matches({text}, '^(NULL|\(unknown\)|)$|^[\s'']|\s$')"
    quoted = f"if({misleading}, '''' || {text} || '''', {text})"
    return (
        f"CASE WHEN {field.blank} THEN '' WHEN {field.unknown} THEN '(unknown)' "
        f"ELSE coalesce({quoted}, 'NULL') END"
    )


def _print_table(connection: Connection, rows: Rows, out: BinaryIO) -> None:
    numbers = range(len(rows.fields))
    texts = _with_texts(rows, [field.text for field in rows.fields])
    shown = "".join(
        f", {_table_field(field, values.harmless(f't{n}'))} AS s{n}"
        for n, field in enumerate(rows.fields)
    )
    source = f"FROM (SELECT * {shown} {texts})"
    longest = "".join(f", coalesce(max(length(s{n})), 0)" for n in numbers)
    _, *lengths = execute(connection, f"SELECT count(*) {longest} {source}").fetchall()[0]
    names = [
        "".join(c if c.isprintable() else ascii(c)[1:-1] for c in field.name)
        for field in rows.fields
    ]
    widths = [
        max(len(n), min(size, _WIDEST_PADDING)) for n, size in zip(names, lengths, strict=True)
    ]
    for words in names, ["-" * width for width in widths]:
        out.write(("  ".join(map(str.ljust, words, widths)).rstrip() + "\n").encode())
    padded = [f"s{n} || repeat(' ', {widths[n]} - length(s{n}))" for n in numbers]
    _write(
        connection, f"rtrim({_joined('  ', padded)}, ' ')", f"{source} ORDER BY {rows.order}", out
    )
