"""`changelog-lake as-of`: a table as it was at an LSN or a time."""

import argparse
from datetime import datetime
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from pg_changelog import format_lsn
from pg_changelog.lake import cells, config, engine, rows, timeline
from pg_changelog.lake.errors import REPAIR_HINT, LakeError, report
from pg_changelog.lake.history import History, open_history
from pg_changelog.lake.names import free_name
from pg_changelog.lake.parquet import bounded_columns
from pg_changelog.lake.progress import NO_SNAPSHOT_WARNING
from pg_changelog.lake.query import printer, values
from pg_changelog.lake.query.point import LsnAndSeq, Point
from pg_changelog.lake.replay import LIVE, Replay

_NUMERIC = 1700


def run(arguments: argparse.Namespace) -> int:
    history = open_history(config.load(arguments.config), arguments.table)
    lsn = resolve(history, arguments.at)
    # The first transaction may be a baseline, whose rows are not numbered as they were in the log.
    is_exact = isinstance(arguments.at, LsnAndSeq) and lsn > history.start
    until = (lsn, min(arguments.at.seq, rows.LAST_SEQ) if is_exact else rows.LAST_SEQ)
    with printer.open_output(arguments.output) as out, engine.connect() as connection:
        if arguments.format == "parquet" and out.isatty():
            raise LakeError("Parquet is not for a terminal", "add --output FILE")
        replay = Replay(connection, history)
        replay.run(until=until)
        if history.may_lack_rows and None not in replay.truncates.last:
            report("warning", NO_SNAPSHOT_WARNING, "changelog resnapshot adds them from then on")
        unknown, rescued = _count_unknown_and_rescued(replay)
        if unknown:
            report(
                "warning",
                f"{unknown} rows have values that the history does not give",
                REPAIR_HINT,
            )
        key = [f"c{n}.v, c{n}.r" for n in replay.key_of(replay.shape.key)]
        order = ", ".join([*key, "version"])
        if arguments.format == "parquet":
            counts = {"_unknown_columns": unknown, "_rescued": rescued}
            _write_parquet(replay, order, counts, out)
        else:
            shown = printer.Rows(_fields(replay), LIVE, order, replay.large)
            printer.print_rows(connection, shown, out, arguments.format, arguments.raw)
    return 0


def resolve(history: History, point: Point) -> int:
    """Returns a point's LSN. A time means just before the first commit that is later than it."""
    if point is None:
        return history.end
    if isinstance(point, int) and history.start <= point <= history.end:
        return point
    with engine.connect() as connection:
        timeline.load(connection, history)
        first, last = timeline.span(connection)
        cut = timeline.cut_at(connection, point) if isinstance(point, datetime) else (None, None)
    last = max(filter(None, (last, history.end_time)), default=None)
    earliest, lsn = (history.end if later is None else later - 1 for later in cut)
    if isinstance(point, datetime) and last and point <= last and lsn >= history.start:
        if earliest == lsn:
            return lsn
        raise LakeError(
            f"the changes to {history.name} around {_time(point)} have no true commit times",
            f"give an LSN from {format_lsn(max(earliest, history.start))} to {format_lsn(lsn)}",
        )
    is_early = point < history.start if isinstance(point, int) else lsn < history.start
    raise LakeError(
        f"{format_lsn(point) if isinstance(point, int) else _time(point)} is "
        f"{'before' if is_early else 'after'} the history of {history.name}, which runs from "
        f"{format_lsn(history.start)} ({_time(first)}) "
        f"to {format_lsn(history.end)} ({_time(last)})",
        "choose a point in that range" + ("" if is_early else ", or latest, or run sync first"),
    )


def _time(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%S.%fZ}" if moment else "no time"


def _count_unknown_and_rescued(replay: Replay) -> tuple[int, int]:
    connection, width = replay.connection, len(replay.columns)
    texts = ", ".join(["NULL", *(f"c{n}.r" for n in range(width))])
    counts = f"count(*) FILTER ({cells.any_unknown(range(width))}), count(coalesce({texts}))"
    unknown, rescued = engine.execute(connection, f"SELECT {counts} FROM {LIVE}").fetchall()[0]
    return unknown, rescued


def _fields(replay: Replay) -> list[printer.Field]:
    return [
        printer.Field(
            own.name,
            values.cell_text(f"c{n}", column.arrow),
            values.cell_json(
                f"c{n}", column.arrow, (own.element_type or own.base_type).oid == _NUMERIC
            ),
            unknown=f"c{n} IS NULL",
        )
        for n, (column, own) in enumerate(
            zip(replay.columns, replay.shape.table.columns, strict=True)
        )
    ]


def _write_parquet(replay: Replay, order: str, counts: dict[str, int], out: BinaryIO) -> None:
    """Adds `_unknown_columns` and `_rescued` if `counts` says that some row needs them."""
    extra = [rows.OWN.field(name) for name, count in counts.items() if count]
    schema = pa.schema([*replay.fields, *extra])
    names = [column.name for column in replay.shape.table.columns]
    names += [free_name(field.name, {name.lower() for name in names}) for field in extra]
    if not names:
        raise LakeError("Parquet cannot hold a table without columns", "use --format jsonl")
    query = f"SELECT {cells.unpack(replay.columns)} FROM {LIVE} ORDER BY {order}"
    engine.execute(replay.connection, f"CREATE TABLE sorted AS {query}")
    named = schema.empty_table().rename_columns(names).schema
    with pq.ParquetWriter(out, named, write_statistics=bounded_columns(named)) as writer:
        for group in rows.groups(replay.fetch("FROM sorted", schema)):
            writer.write_table(group.rename_columns(names))
