"""`changelog-lake audit`: one row's life, with each column's old and new value."""

import argparse
from collections.abc import Iterator

from pg_changelog import Unknown
from pg_changelog.lake import config, engine, rows, timeline
from pg_changelog.lake.engine import Connection, execute, literal, value
from pg_changelog.lake.errors import LakeError, report
from pg_changelog.lake.history import History, open_history
from pg_changelog.lake.large import LargeValues
from pg_changelog.lake.names import Position
from pg_changelog.lake.query import lives, printer, values
from pg_changelog.lake.query.key import Key
from pg_changelog.lake.replay import RANK, Replay
from pg_changelog.lake.shapes import Shape

# A change's LSN, seq and rank as one number. The two rows of an update get the same.
_PLACE = f"((_commit_version::HUGEINT << 64) + (_sequence::HUGEINT << 2) + least({RANK}, 2))"


def run(arguments: argparse.Namespace) -> int:
    history = open_history(config.load(arguments.config), arguments.table)
    key = Key(history, arguments.key)
    with engine.connect() as connection:
        _load_keys(connection, history, key)
        lives.find_steps(connection, key.wanted(connection))
        if count := lives.count_anonymous(connection):
            report(
                "warning", f"{count} changes to {history.name} do not say which row they are for"
            )
        for cause in sorted({gap.cause for gap in history.gaps}):
            report("warning", f"the history of {history.name} lacks some changes: {cause}")
        first, last = connection.execute(
            "SELECT min(place) >> 64, max(place) >> 64 FROM steps"
        ).fetchall()[0]
        if first is None:
            named = ", ".join(f"{name}={text}" for name, text in key.given)
            raise LakeError(
                f"the history of {history.name} has no row with {named}",
                "check the value, and that sync has written the row and not yet expired it",
            )
        large = _load_values(connection, history, key, (first, 0), (last, rows.LAST_SEQ))
        _hide_doubtful_times(connection, history)
        execute(connection, _TRAIL)
        with printer.open_output(arguments.output) as out:
            shown = printer.Rows(_fields(arguments.format == "table"), "trail", "ordinal", large)
            printer.print_rows(connection, shown, out, arguments.format, arguments.raw)
    return 0


def _load_keys(connection: Connection, history: History, key: Key) -> None:
    connection.execute("CREATE TABLE keys (kind VARCHAR, place HUGEINT, part BIGINT, key VARCHAR)")
    replay = Replay(connection, history)
    own = ["_change_type", "_partition_id", "_truncate_reason", "_unknown_columns", "_rescued"]
    for shape, first, last in history.spans((0, 0), (history.end, rows.LAST_SEQ)):
        numbers = key.numbers(shape)
        stored = [c.stored if n in numbers else None for n, c in enumerate(shape.columns)]
        replay.reset(shape.table_id, shape.columns)
        replay.load(
            history.scan([*filter(None, stored), *own], first, last),
            stored,
            f"""INSERT INTO keys SELECT _change_type, {_PLACE}, part, {key.of_row(shape)}
            FROM incoming""",
            whole=numbers,
        )


def _load_values(
    connection: Connection, history: History, key: Key, first: Position, last: Position
) -> LargeValues:
    """`images` gets a row for each step, row image and column. A `cell` is NULL if unknown."""
    connection.execute(
        """CREATE TABLE images (life BIGINT, place HUGEINT, op VARCHAR, is_old BOOLEAN,
        time TIMESTAMPTZ, xid BIGINT, context VARCHAR, reason VARCHAR, changed VARCHAR[],
        number INTEGER, id INTEGER, name VARCHAR, listed VARCHAR, is_key BOOLEAN,
        cell STRUCT(text VARCHAR), fill STRUCT(text VARCHAR))"""
    )
    replay = Replay(connection, history)
    for shape, start, end in history.spans(first, last):
        if not shape.columns:
            continue
        stored = [column.stored for column in shape.columns]
        replay.reset(shape.table_id, shape.columns)
        replay.load(
            history.scan([*stored, *rows.OWN.names], start, end),
            stored,
            f"""INSERT INTO images
            SELECT life, place, op, _change_type NOT IN ('INSERT', 'UPDATE_AFTER'),
                _commit_timestamp, _xid, _context, _truncate_reason, _changed_columns,
                unnest([{", ".join(_entries(history, shape, key))}], max_depth := 2)
            FROM incoming JOIN steps ON place = {_PLACE} AND op = split_part(_change_type, '_', 1)
            WHERE op <> 'INSERT' OR new_key = {key.of_row(shape)}""",
            whole=key.numbers(shape),
        )
    return replay.large


def _hide_doubtful_times(connection: Connection, history: History) -> None:
    timeline.load(connection, history)
    hide = """UPDATE images SET time = NULL
        WHERE place >> 64 IN (SELECT version FROM commits WHERE is_doubtful)"""
    if value(connection, hide):
        report("warning", "some of these changes have no true commit time, so none is shown")


def _entries(history: History, shape: Shape, key: Key) -> Iterator[str]:
    numbers = key.numbers(shape)
    for n, (column, own) in enumerate(zip(shape.columns, shape.table.columns, strict=True)):
        known = f"c{n} IS NOT NULL AND op <> 'TRUNCATE'"
        text = values.cell_text(f"c{n}", column.arrow)
        yield (
            f"{{'number': {n}, 'id': {own.id}, 'name': {literal(own.name)}, "
            f"'listed': {literal(column.name)}, 'is_key': {n in numbers}, "
            f"'cell': CASE WHEN {known} THEN {{'text': {text}}} END, "
            f"'fill': {_fill(history, shape, own.id)}}}"
        )


def _fill(history: History, shape: Shape, id: int) -> str:
    """SQL for what rows older than a column hold, from the shape that added it."""
    added, fill = next(
        (each, column.fill)
        for each in history.shapes
        for column in each.table.columns
        if each.table_id == shape.table_id and column.id == id
    )
    if fill is Unknown.UNKNOWN or id in added.unknown_fills or added is history.shapes[0]:
        return "NULL::STRUCT(text VARCHAR)"
    return f"{{'text': {'NULL::VARCHAR' if fill is None else literal(fill)}}}"


# Where the WAL lacks an old value, it is taken from the row's previous version.
_TRAIL = """CREATE TABLE trail AS
    WITH pairs AS (
        SELECT * EXCLUDE (is_old, cell), any_value(cell) FILTER (is_old) AS given_old,
            any_value(cell) FILTER (NOT is_old) AS given_new
        FROM images GROUP BY ALL),
    aged AS (
        SELECT *, min(place) OVER (PARTITION BY life) AS born,
            min(place) OVER (PARTITION BY life, id) AS appeared
        FROM pairs),
    carried AS (
        SELECT *,
            CASE WHEN op <> 'INSERT' THEN coalesce(
                given_old,
                last_value(coalesce(given_new, given_old) IGNORE NULLS) OVER earlier,
                CASE WHEN appeared > born THEN fill END) END AS old,
            CASE WHEN op IN ('INSERT', 'UPDATE') THEN coalesce(
                given_new, CASE WHEN NOT list_contains(changed, listed) THEN old END) END AS new
        FROM aged WINDOW earlier AS (PARTITION BY life, id ORDER BY place
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)),
    judged AS (
        SELECT *, op <> 'UPDATE' OR if(old IS NULL OR new IS NULL,
            list_contains(changed, listed), old.text IS DISTINCT FROM new.text) AS differs
        FROM carried),
    shown AS (
        FROM judged
        QUALIFY differs OR (is_key AND NOT bool_or(differs) OVER (PARTITION BY life, place)))
    SELECT *, row_number() OVER (ORDER BY place, life, number) AS ordinal,
        number > min(number) OVER (PARTITION BY life, place) AS continues
    FROM shown"""


def _fields(is_table: bool) -> list[printer.Field]:
    def field(name: str, text: str, json: str = "", **states: str) -> printer.Field:
        return printer.Field(name, text, json or values.json_string(text), **states)

    repeats = "continues" if is_table else "false"
    absent = f"({repeats} OR {{}} IS NULL)".format
    time = "strftime(make_timestamp(epoch_us(time)), '%Y-%m-%dT%H:%M:%S.%fZ')"
    lsn = "printf('%X/%X', (place >> 96)::BIGINT, ((place >> 64) & 4294967295)::BIGINT)"
    seq = f"((place & {rows.LAST_SEQ}) >> 2)::VARCHAR"
    op = "lower(op) || coalesce(' (' || reason || ')', '')" if is_table else "lower(op)"
    has_old, has_new = "op <> 'INSERT'", "op IN ('INSERT', 'UPDATE')"
    fields = [
        field("time", time, blank=absent("time")),
        field("lsn", lsn, blank=repeats),
        field("seq", seq, seq),
        field("xid", "xid::VARCHAR", "xid::VARCHAR", blank=absent("xid")),
        field("op", op, blank=repeats),
        field("reason", "reason", blank=absent("reason")),
        field("column", "name"),
        field("old", "old.text", unknown=f"({has_old} AND old IS NULL)", blank=f"NOT {has_old}"),
        field("new", "new.text", unknown=f"({has_new} AND new IS NULL)", blank=f"NOT {has_new}"),
        field("context", "context", "context", blank=absent("context")),
    ]
    return [each for each in fields if not (is_table and each.name in ("seq", "reason"))]
