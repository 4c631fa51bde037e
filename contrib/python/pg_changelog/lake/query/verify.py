"""`changelog-lake verify`: the rows that a history implies against those of the source."""

import argparse
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import duckdb
import pyarrow as pa

from pg_changelog import Error, format_lsn, log_state
from pg_changelog.lake import cells, config, engine, rows
from pg_changelog.lake.engine import Connection, execute, literal
from pg_changelog.lake.errors import LakeError, report
from pg_changelog.lake.history import History, open_history
from pg_changelog.lake.progress import Progress, Source
from pg_changelog.lake.query import printer, source, values
from pg_changelog.lake.replay import Replay
from pg_changelog.lake.shapes import Column
from pg_changelog.lake.storage import Storage

_SHOWN_KEYS = 10
_LONGEST_LINES = (2 << 20, 32 << 20, 1 << 30)
_POLL_SECONDS = 0.25


def run(arguments: argparse.Namespace) -> int:
    settings = config.load(arguments.config)
    histories = [open_history(settings, name) for name in arguments.tables] or _all(settings)
    with tempfile.TemporaryDirectory(prefix="changelog-lake.") as folder:
        with source.connect(arguments.dbname) as snapshot:
            ours = Source(histories[0].stored["system"], histories[0].stored["database"])
            if snapshot.source != ours:
                raise LakeError(
                    f"the lake holds changes of {ours}, but this is {snapshot.source}",
                    "give the source with -d",
                )
            snapshot.begin()
            copies = [
                snapshot.copy(history.name, history.shapes[-1], Path(folder, f"{n}.csv"))
                for n, history in enumerate(histories)
            ]
        deadline = time.monotonic() + arguments.wait
        verdicts = [
            _verify(settings, history, copy, snapshot.lsn, deadline)
            for history, copy in zip(histories, copies, strict=True)
        ]
    return 0 if all(verdicts) else 1


def _all(settings: config.Config) -> list[History]:
    storage = Storage(settings.storage, settings.s3)
    names = sorted({each.name for each in Progress(storage, settings.subscriber).first_namings()})
    kept = [(name, own) for name in names if (own := settings.history(name))]
    found = [History(storage, own.folder(name), name) for name, own in kept]
    written = {history.name for history in found if history.shapes}
    if not written:
        raise LakeError(
            f"there is no history in {settings.storage}",
            f"run changelog-lake sync {settings.path} --once",
        )
    return [open_history(settings, str(name)) for name in sorted(written)]


def _verify(
    settings: config.Config, history: History, copy: source.Copy, lsn: int, deadline: float
) -> bool:
    """Equal rows need no waiting, so a quiet table is verified without a running sync."""
    table_id = history.shapes[-1].table_id
    count, findings = _compare(history, table_id, copy, min(lsn, history.end))
    if findings and history.end < lsn:
        while history.end < lsn and time.monotonic() < deadline and _is_captured(settings):
            time.sleep(_POLL_SECONDS)
            history = open_history(settings, str(history.name))
        count, findings = _compare(history, table_id, copy, min(lsn, history.end))
    verdict = "differs" if findings else f"{_rows(count)}, equal"
    _say(f"{history.name}: {verdict} at {format_lsn(lsn)}")
    for finding in findings:
        _say(f"  {finding}")
    if copy.left_out:
        _say(f"  not compared, since the history lacks them: {', '.join(copy.left_out)}")
    if findings and history.end < lsn:
        report(
            "warning",
            f"the history of {history.name} ends at {format_lsn(history.end)}, "
            "so the differences may be changes that are still on their way",
            "verify while changelog capture and changelog-lake sync are running",
        )
    return not findings


def _is_captured(settings: config.Config) -> bool:
    try:
        return log_state(settings.log).has_writer
    except Error:  # The log is on another machine, where it may be.
        return True


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count} rows"


def _say(line: str) -> None:
    print(printer.printable(line), flush=True)


def _compare(history: History, table_id: int, copy: source.Copy, lsn: int) -> tuple[int, list[str]]:
    """The source's count of rows, and what is wrong."""
    with engine.connect() as connection:
        replay = Replay(connection, history)
        replay.run(until=(lsn, rows.LAST_SEQ))
        places = {column.id: n for n, column in enumerate(replay.columns)}
        if replay.shape.table_id != table_id or not places.keys() >= set(copy.ids):
            return 0, ["the table was altered or replaced while it was compared; verify again"]
        columns = [replay.columns[places[id]] for id in copy.ids]
        key = [copy.ids.index(id) for id in replay.shape.key if id in copy.ids]
        key = key if len(key) == len(replay.shape.key) else []
        types = cells.sql_types(connection, columns)
        ours = [
            f"if(c{places[c.id]} IS NULL, chr(0) || '(unknown)', "
            f"coalesce({_canonical(f'c{places[c.id]}.r', c, type)}, "
            f"{values.text(f'c{places[c.id]}.v', c.arrow)}))"
            for c, type in zip(columns, types, strict=True)
        ]
        theirs = [
            _canonical(f"t{n}", c, type)
            for n, (c, type) in enumerate(zip(columns, types, strict=True))
        ]
        live = f"{_digests(ours, columns, key)} FROM state WHERE end_version IS NULL"
        execute(connection, f"CREATE TABLE lake AS {live}")
        _load_source(connection, copy, _digests(theirs, columns, key))
        count = connection.execute("SELECT count(*) FROM source").fetchall()[0][0]
        return count, _differences(connection)


def _canonical(text: str, column: Column, sql_type: str) -> str:
    """SQL from PostgreSQL's text to the one that the same value has in the lake."""
    if pa.types.is_list(column.arrow):
        typed = f"TRY_CAST(from_json({text}[2:], '[\"VARCHAR\"]') AS {sql_type})"
        return f"if(starts_with({text}, 'J'), {values.text(typed, column.arrow)}, {text})"
    if pa.types.is_floating(column.arrow) or pa.types.is_boolean(column.arrow):
        return f"coalesce({values.text(f'TRY_CAST({text} AS {sql_type})', column.arrow)}, {text})"
    return text


def _digests(texts: Sequence[str], columns: Sequence[Column], key: Sequence[int]) -> str:
    """A row is known by its key. Without one, its label shows the start of its values."""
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
    columns = ", ".join(f"{name}: 'VARCHAR'" for name in names)
    # DuckDB must be told the longest line, and takes memory to match.
    for longest in _LONGEST_LINES:
        reader = f"""read_csv({literal(str(copy.file))}, columns = {{{columns}}}, header = false,
            auto_detect = false, delim = ',', quote = '"', escape = '"', new_line = '\\n',
            allow_quoted_nulls = false, parallel = false, max_line_size = {longest},
            buffer_size = {2 * longest})"""
        try:
            execute(connection, f"CREATE OR REPLACE TABLE source AS {selected} FROM {reader}")
            return
        except duckdb.InvalidInputException:
            if longest == _LONGEST_LINES[-1]:
                raise


def _differences(connection: Connection) -> list[str]:
    found = execute(
        connection,
        f"""WITH counted AS (
            SELECT any_value(label) AS label, sum(side) AS balance, count(DISTINCT digest) AS forms
            FROM (SELECT *, 1 AS side FROM lake UNION ALL SELECT *, -1 FROM source)
            GROUP BY identity HAVING balance <> 0 OR forms > 1)
        SELECT CASE sign(balance) WHEN -1 THEN 'missing from the lake'
                WHEN 1 THEN 'only in the lake' ELSE 'with other values' END AS problem,
            sum(greatest(abs(balance), 1)), count(*), min(label, {_SHOWN_KEYS})
        FROM counted GROUP BY problem ORDER BY problem""",
    ).fetchall()
    findings = []
    for problem, count, distinct, labels in found:
        findings.append(f"{_rows(count)} {problem}:")
        findings += [f"  {label}" for label in labels] + ["  ..."] * (distinct > len(labels))
    return findings
