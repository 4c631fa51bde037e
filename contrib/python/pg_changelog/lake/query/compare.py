"""Compares sets of rows by their digests: the table `found` against the table `expected`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa
from pyarrow import csv

from pg_changelog.lake import cells, rows
from pg_changelog.lake.engine import Connection, execute, literal, value
from pg_changelog.lake.history import History
from pg_changelog.lake.partitions import Parts
from pg_changelog.lake.query import source, values
from pg_changelog.lake.replay import LIVE, Replay, replayed
from pg_changelog.lake.shapes import Column
from pg_changelog.lake.table import LakeTable

_SHOWN_KEYS = 10
_LONGEST_LINES = (2 << 20, 8 << 20, 64 << 20, 1 << 30)


class Verdict(NamedTuple):
    expected_rows: int
    findings: list[str]
    """Lines that say what is wrong."""


def counted(count: int) -> str:
    return "1 row" if count == 1 else f"{count} rows"


def with_source(history: History, table_id: int, copy: source.Copy, lsn: int) -> Verdict:
    with replayed(history, (lsn, rows.LAST_SEQ)) as replay:
        connection = replay.connection
        places = {column.id: n for n, column in enumerate(replay.columns)}
        if replay.shape.table_id != table_id or not places.keys() >= set(copy.ids):
            return Verdict(0, ["the table was altered while it was compared; verify again"])
        numbers = [places[id] for id in copy.ids]
        columns = [replay.columns[n] for n in numbers]
        types = cells.sql_types(connection, columns)
        theirs = [_canonical(f"t{n}", column, types[n]) for n, column in enumerate(columns)]
        ours = _digests(_texts(replay, numbers), columns, replay.shape.key)
        _digest_rows(replay, ours, "found")
        _load_source(connection, copy, _digests(theirs, columns, replay.shape.key))
        return _differences(connection, "the lake")


def with_dimension(history: History, dimension: LakeTable, left_out: Parts) -> Verdict:
    """Compares the current rows of an [auto_cdc] table with the history at that table's LSN."""
    with replayed(history, (dimension.lsn, rows.LAST_SEQ), left_out) as replay:
        connection = replay.connection
        names = [column.name for column in replay.columns]
        if missing := [name for name in names if name not in dimension.schema.names]:
            return Verdict(0, [f"it lacks the columns {', '.join(missing)}"])
        digests = _digests(_texts(replay, range(len(names))), replay.columns, replay.shape.key)
        _digest_rows(replay, digests, "expected")
        connection.execute("CREATE TABLE found AS FROM expected LIMIT 0")
        current = "__END_AT IS NULL" if "__END_AT" in dimension.schema.names else "true"
        insert = f"INSERT INTO found {digests} FROM incoming WHERE {current}"
        replay.load(dimension.scan(dimension.schema), names, insert, range(len(names)))
        return _differences(connection, "this table")


def _digest_rows(replay: Replay, digests: str, table: str) -> None:
    replay.connection.execute(f"CREATE TABLE {table} (identity BLOB, digest BLOB, label VARCHAR)")
    for page in replay.large.pages(replay.connection, LIVE):
        execute(replay.connection, f"INSERT INTO {table} {digests} FROM {page}")


def _texts(replay: Replay, numbers: Sequence[int]) -> list[str]:
    """An unknown value gets a text with a NUL, which cannot equal any text from PostgreSQL."""
    return [
        f"if(c{n} IS NULL, chr(0) || '(unknown)', "
        f"{values.cell_text(f'c{n}', replay.columns[n].arrow)})"
        for n in numbers
    ]


def _canonical(text: str, column: Column, sql_type: str) -> str:
    """Converts PostgreSQL's text of a value to the text that the lake gives for it."""
    if pa.types.is_list(column.arrow):
        typed = f"TRY_CAST(from_json({text}[2:], '[\"VARCHAR\"]') AS {sql_type})"
        return f"if(starts_with({text}, 'J'), {values.text(typed, column.arrow)}, {text})"
    if pa.types.is_floating(column.arrow) or pa.types.is_boolean(column.arrow):
        return f"coalesce({values.text(f'TRY_CAST({text} AS {sql_type})', column.arrow)}, {text})"
    return text


def _digests(texts: Sequence[str], columns: Sequence[Column], key_ids: Sequence[int]) -> str:
    """Selects each row's identity, digest and label. Without a key, all columns identify it."""
    ids = [column.id for column in columns]
    key = [ids.index(id) for id in key_ids] if set(key_ids) <= set(ids) else []
    pairs = [
        f"{literal(columns[n].name + '=')} || coalesce({texts[n]}, 'NULL')"
        for n in key or range(len(texts))
    ]
    label = f"left(concat_ws(', ', {', '.join(['NULL', *pairs])}), 200)"

    def digest(chosen: Sequence[str]) -> str:
        return f"unhex(sha256(to_json([{', '.join(chosen)}]::VARCHAR[])))"

    identity = digest([texts[n] for n in key] if key else texts)
    return f"SELECT {identity} AS identity, {digest(texts)} AS digest, {label} AS label"


def _load_source(connection: Connection, copy: source.Copy, selected: str) -> None:
    names = ["first", *(f"t{n}" for n in range(len(copy.ids)))]
    # A block must hold the longest line.
    for longest in _LONGEST_LINES:
        connection.execute("CREATE OR REPLACE TABLE expected AS FROM found LIMIT 0")
        try:
            for group in rows.groups(_read_csv(copy, names, longest)):
                connection.register("raw", group)
                execute(connection, f"INSERT INTO expected {selected} FROM raw")
            return
        except pa.ArrowInvalid:
            if longest == _LONGEST_LINES[-1]:
                raise


def _read_csv(copy: source.Copy, names: Sequence[str], block: int) -> Iterable[pa.RecordBatch]:
    if not copy.file.stat().st_size:
        return ()
    texts = csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    reading = csv.ReadOptions(column_names=names, block_size=block, use_threads=False)
    parsing = csv.ParseOptions(newlines_in_values=True)
    batches: Iterable[pa.RecordBatch] = csv.open_csv(copy.file, reading, parsing, texts)
    return batches


def _differences(connection: Connection, place: str) -> Verdict:
    found = execute(
        connection,
        f"""WITH uneven AS (
            SELECT any_value(label) AS label, sum(side) AS balance, count(DISTINCT digest) AS forms
            FROM (SELECT *, 1 AS side FROM found UNION ALL SELECT *, -1 FROM expected)
            GROUP BY identity HAVING balance <> 0 OR forms > 1)
        SELECT CASE sign(balance) WHEN -1 THEN 'missing from {place}'
                WHEN 1 THEN 'only in {place}' ELSE 'with other values' END AS problem,
            sum(greatest(abs(balance), 1)), count(*), min(label, {_SHOWN_KEYS})
        FROM uneven GROUP BY problem ORDER BY problem""",
    ).fetchall()
    findings = []
    for problem, count, distinct, labels in found:
        findings.append(f"{counted(count)} {problem}:")
        findings += [f"  {label}" for label in labels] + ["  ..."] * (distinct > len(labels))
    return Verdict(value(connection, "SELECT count(*) FROM expected"), findings)
