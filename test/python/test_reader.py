"""Changes as Python objects, from files and logs."""

import threading
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
from pg_changelog import Error, ErrorCode, History, Reader, Table, format_lsn, log_state, parse_lsn

from support.programs import PATIENCE, read_changes

VALUES = [
    ("true", True),
    ("-5::int8", -5),
    ("1.5::float4", 1.5),
    ("1.50", Decimal("1.50")),
    ("'é'::text", "é"),
    ("'\\x00'::bytea", b"\0"),
    ("'00000000-0000-0000-0000-000000000007'::uuid", UUID(int=7)),
    ("date '2026-03-01'", date(2026, 3, 1)),
    ("date 'infinity'", "infinity"),
    ("time '10:00:00.5'", time(10, 0, 0, 500000)),
    ("time '24:00'", "24:00:00"),
    ("timetz '10:00+02'", time(10, tzinfo=timezone(timedelta(hours=2)))),
    ("timestamp '0044-03-15 10:00 BC'", "0044-03-15 10:00:00 BC"),
    ("timestamptz '0044-03-15 10:00:00.1234567Z BC'", "0044-03-15 10:00:00.123457+00 BC"),
    ("timestamptz '2026-03-01 12:00+02'", datetime(2026, 3, 1, 10, tzinfo=UTC)),
    ("interval '1 mon'", "1 mon"),
    ("ARRAY[repeat('x', 200)]", "{" + "x" * 200 + "}"),
    ("NULL::int", None),
]


def test_values(record):
    columns = ", ".join(f"{sql} AS c{index}" for index, (sql, _) in enumerate(VALUES))
    [change] = Reader(record(f"CREATE TABLE t AS SELECT {columns}"))
    assert list(map(repr, change.after.values())) == [repr(value) for _, value in VALUES]


def test_changes_agree_with_json_lines(record):
    file = record("""CREATE TABLE t (id int PRIMARY KEY, note varchar(9));
        INSERT INTO t VALUES (1, 'a'); UPDATE t SET note = NULL;
        ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET note = 'b'; DELETE FROM t; TRUNCATE t;
        SELECT pg_logical_emit_message(false, 'note', 'hello'); INSERT INTO t VALUES (2)""")
    changes = list(Reader(file))
    for change, line in zip(changes, read_changes(file, text=False), strict=True):
        assert (change.op, format_lsn(change.lsn), change.seq) == (
            line["op"],
            line["lsn"],
            line["seq"],
        )
        assert (change.before, change.after) == (line.get("before"), line.get("after"))
        assert change.changed == (tuple(line["changed"]) if "changed" in line else None)
        assert change.exact == line.get("exact", False)
    assert changes[0].time == datetime.fromisoformat(read_changes(file)[0]["time"])
    assert changes[5].details == {"prefix": "note", "content": b"hello"}
    table = changes[0].table
    assert Table.from_bytes(table.to_bytes()) == table
    assert [column.name for column in table.key] == ["id"]
    assert [column.type.name for column in table.columns] == ["integer", "character varying(9)"]
    assert [each.kind for each in table.diff(changes[2].table)] == ["key_changed"]

    later = Reader(file, after=format_lsn(changes[4].lsn), messages=False)
    assert [change.after for change in later] == [{"id": 2, "note": None}]
    with pytest.warns(UserWarning, match="nope"):
        list(Reader(file, watch_columns="public.t(nope)"))


def test_a_subscriber_resumes_follows_and_acknowledges(db, capture):
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    log = capture()
    with Reader(log, subscriber="s", follow=True) as reader:
        assert next(reader).op == "truncate"
        assert reader.position == 0
        assert [change.after for change in reader] == [{"id": 1}]
        assert reader.position == log_state(log).last_lsn
        assert reader.source("database") == log_state(log).database == db.name
        reader.acknowledge()
        assert not reader.wait(0.01)
        with pytest.raises(Error, match="in use"):
            Reader(log, subscriber="s")

        db.sql("INSERT INTO t VALUES (2)")
        writer = threading.Thread(target=capture)
        writer.start()
        while not (changes := list(reader)):
            assert reader.wait(PATIENCE)
        writer.join()
        assert [change.after for change in changes] == [{"id": 2}]
    with Reader(log, subscriber="s") as reader:
        assert list(reader) == changes
    with Reader(log, subscriber="s", after=0) as reader:
        assert len(list(reader)) == 3
    assert pa.table(History(log))["_truncate_reason"].to_pylist() == ["snapshot", None, None]


def test_mistakes_are_named(tmp_path):
    foreign = tmp_path / "notes.txt"
    foreign.write_text("These are not the frames of a changelog.\n")
    closed = Reader(foreign)
    closed.close()
    for attempt, code, said in [
        (Reader, ErrorCode.USAGE, "nothing to read"),
        (lambda: next(Reader(tmp_path / "missing")), ErrorCode.IO, "missing"),
        (lambda: next(Reader(foreign)), ErrorCode.FOREIGN, "notes.txt"),
        (lambda: Reader(foreign, tabels="t"), ErrorCode.USAGE, "tabels"),
        (lambda: Reader(foreign).acknowledge(1), ErrorCode.USAGE, "subscriber"),
        (lambda: next(closed), ErrorCode.USAGE, "closed"),
        (lambda: Table.from_bytes(b"\x01"), ErrorCode.DAMAGED, "description"),
    ]:
        with pytest.raises(Error, match=said) as raised:
            attempt()
        assert raised.value.code == code
    with pytest.raises(ValueError, match="not an LSN"):
        parse_lsn("yesterday")
