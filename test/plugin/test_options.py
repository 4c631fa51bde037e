"""The options that shape the stream, and the errors for bad ones."""

import msgpack
import pytest

from format.stranger.envelope import Flag, Kind, frames
from plugin.reading import (
    TINY_FRAMES,
    decode,
    ids,
    large_text,
    outline,
    read,
    receive,
    refusal,
)
from support.programs import CommandError


@pytest.fixture(scope="module")
def slot(server):
    """Three transactions that no test consumes: 2000 rows, a message and one row."""
    db = server.create_database()
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v text)")
    slot = db.create_slot()
    db.sql("INSERT INTO t SELECT g, repeat('row ', 20) || g FROM generate_series(1, 2000) g")
    db.sql("SELECT pg_logical_emit_message(true, 'note', 'hello')")
    db.sql("INSERT INTO t VALUES (2001)")
    yield slot
    server.drop_database(db)


@pytest.mark.parametrize(
    ("option", "accepted"),
    [
        ("colour=red", "row-image"),
        ("row_image=full", "row-image"),
        ("format-version=2", "1"),
        ("format-version=one", "1"),
        ("compression=zstd", "lz4"),
        ("compression=", "lz4"),
        ("row-image=minimal", "changed"),
        ("max-frame-size=large", "kB"),
        ("max-frame-size=0", "kB"),
        ("max-frame-size=-1MB", "kB"),
        ("max-frame-size=1TB", "MB"),
        ("max-frame-size=10s", "kB"),
        ("repeat-schemas=maybe", "off"),
        ("partition-root=2", "off"),
        ("rewrites=never", "off"),
        ("messages=some", "off"),
        ("streaming=parallel", "off"),
        ("origin=local", "none"),
        ("skip-to=16B3748", "0/16B3748"),
        ("tables=", ""),
        ('tables="unclosed', ""),
        ("tables=a.b.c", ""),
        ("tables=a,,b", ""),
        ("tables=t(id)", ""),
        ("exclude-tables=a b", ""),
        ("exclude-columns=t", ""),
        ("exclude-columns=t(v", ""),
        ("watch-columns=t()", ""),
        ("publications=", ""),
        ('publications="unclosed', ""),
    ],
)
def test_bad_option_is_named_and_has_a_hint(slot, option, accepted):
    error = refusal(slot, option)
    assert option.partition("=")[0] in error.message_primary
    assert error.message_hint
    assert accepted in error.message_hint
    assert error.sqlstate[:2] in ("22", "42", "0A")


def test_bad_option_reaches_a_replication_client(slot):
    with pytest.raises(CommandError, match=r"(?s)compression.*HINT.*lz4"):
        receive(slot, "compression=zstd")


@pytest.mark.parametrize("option", ["compression", "tables", "max-frame-size"])
def test_option_that_needs_a_value_is_refused_without_one(slot, option):
    with pytest.raises(CommandError, match=f"(?s)ERROR.*{option}.*HINT"):
        receive(slot, option)


def test_option_given_twice_is_refused(slot):
    with pytest.raises(CommandError, match="ERROR.*exclude-tables"):
        receive(slot, "exclude-tables=t", "exclude-tables=u")


def test_defaults_spelled_out_change_nothing(slot):
    defaults = "format-version=1 compression=lz4 row-image=full repeat-schemas=off origin=any "
    defaults += "partition-root=on rewrites=true messages=1 streaming=no"
    assert slot.peek(*defaults.split())[1:] == slot.peek()[1:]


def test_start_frame_names_the_source_and_the_options(slot):
    db = slot.database
    start = next(frames(slot.peek("row-image=changed", "tables=Public.T")[0]))
    source = msgpack.unpackb(start.body)
    assert source["system"] == db.value("SELECT system_identifier::text FROM pg_control_system()")
    assert (source["database"], source["slot"], source["encoding"]) == (db.name, slot.name, "UTF8")
    assert source["server_version"] == db.value("SHOW server_version")
    assert source["options"] == {"row-image": "changed", "tables": "Public.T"}


def test_compression(slot):
    packed, plain = receive(slot), receive(slot, "compression=none")
    assert any(Flag.LZ4 in frame.flags for frame in frames(packed))
    assert not any(Flag.LZ4 in frame.flags for frame in frames(plain))
    assert len(packed) * 2 < len(plain)
    assert decode(packed) == decode(plain)


@pytest.mark.parametrize(("size", "limit"), [("1kB", 1024), ("16384", 16384), ("64 kB", 65536)])
def test_max_frame_size_bounds_frames(slot, size, limit):
    messages = slot.peek(f"max-frame-size={size}", "compression=none")
    assert limit / 4 < max(map(len, messages)) <= limit + 64
    assert ids(decode(b"".join(messages))) == list(range(1, 2002))


def test_row_larger_than_a_frame_comes_in_pieces(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v text)")
    slot = db.create_slot()
    db.sql(f"INSERT INTO t VALUES (1, 'a'), (2, {large_text()}), (3, 'c')")
    data = receive(slot, TINY_FRAMES)
    assert sum(frame.kind == Kind.PIECE for frame in frames(data)) >= 9
    assert max(frame.size for frame in frames(data)) <= 1024 + 64
    assert [change["after"]["v"] for change in decode(data)] == [
        value for (value,) in db.sql("SELECT v FROM t ORDER BY id")
    ]


def test_repeat_schemas_lets_a_transaction_be_read_alone(slot):
    assert outline(decode(slot.peek("repeat-schemas=on")[-1])) == ["insert t 2001"]
    with pytest.raises(CommandError, match="middle|begin"):
        decode(slot.peek()[-1])


def test_switch_without_a_value_is_on(slot):
    assert Flag.STANDALONE in list(frames(receive(slot, "repeat-schemas")))[-1].flags


def test_messages_off(slot):
    assert outline(read(slot))[-2:] == ["message note", "insert t 2001"]
    assert outline(read(slot, "messages=off"))[-2:] == ["insert t 2000", "insert t 2001"]


def test_row_image_changed(db):
    db.psql("""
        CREATE TABLE full_key (id int PRIMARY KEY, a int, b text);
        CREATE TABLE full_no_key (id int, a int, b text);
        CREATE TABLE plain (id int PRIMARY KEY, a int, b text);
        ALTER TABLE full_key REPLICA IDENTITY FULL;
        ALTER TABLE full_no_key REPLICA IDENTITY FULL;
    """)
    slot = db.create_slot()
    for table in "full_key", "full_no_key", "plain":
        db.sql(f"INSERT INTO {table} VALUES (1, 1, 'b'); UPDATE {table} SET a = NULL")
        db.sql(f"DELETE FROM {table}")
    first, second = {"id": "1", "a": "1", "b": "b"}, {"id": "1", "a": None, "b": "b"}
    key = {"id": "1"}
    changes = read(slot, "row-image=changed")
    assert [(change.get("before"), change.get("after")) for change in changes] == [
        *[(None, first), (key | {"a": "1"}, key | {"a": None}), (key, None)],
        *[(None, first), (first, second), (second, None)],
        *[(None, first), (key, second), (key, None)],
    ]
    assert [change["changed"] for change in changes[1::3]] == [["a"], ["a"], ["a", "b"]]


def test_origin_none_drops_rows_and_messages_from_elsewhere(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY)")
    slot = db.create_slot()
    db.psql("""
        SELECT pg_replication_origin_create('elsewhere');
        SELECT pg_replication_origin_session_setup('elsewhere');
        INSERT INTO t VALUES (1);
        SELECT pg_logical_emit_message(true, 'inside', '');
        SELECT pg_logical_emit_message(false, 'outside', '');
        SELECT pg_replication_origin_session_reset();
        INSERT INTO t VALUES (2);
        SELECT pg_replication_origin_drop('elsewhere');
    """)
    assert len(read(slot, "origin=any")) == 4
    assert outline(read(slot, "origin=none")) == ["insert t 2"]
