"""The plugin inside the caller's backend, through pg_logical_slot_get_binary_changes."""

import psycopg2
import pytest

from plugin.reading import column, decode, ids, receive, refusal, stream_early

UNUSUAL = {
    "DateStyle": "German, DMY",
    "TimeZone": "Asia/Tokyo",
    "IntervalStyle": "sql_standard",
    "extra_float_digits": "-2",
    "bytea_output": "escape",
    "lc_monetary": "POSIX",
    "search_path": "public, pg_temp",
    "quote_all_identifiers": "on",
}


def settings(db):
    return {name: db.value(f"SHOW {name}") for name in UNUSUAL}


@pytest.fixture
def slot(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, a timestamptz[]); CREATE TABLE u (id int)")
    for name, value in UNUSUAL.items():
        db.sql("SELECT set_config(%s, %s, false)", name, value)
    slot = db.create_slot()
    db.sql("INSERT INTO t VALUES (1, '{2021-04-03 10:00+00}')")
    return slot


def test_peek_leaves_and_get_consumes(db, slot):
    changes = decode(receive(slot))
    assert decode(b"".join(slot.peek())) == decode(b"".join(slot.get())) == changes
    assert slot.get() == []


def test_each_call_stands_alone_and_calls_join_up(db, slot):
    first = b"".join(slot.get())
    db.sql("INSERT INTO t VALUES (2)")
    second = b"".join(slot.get())
    assert (ids(decode(second)), ids(decode(first + second))) == ([2], [1, 2])


def test_text_function_is_refused(db, slot):
    with pytest.raises(psycopg2.Error, match="produces binary output"):
        db.sql("SELECT pg_logical_slot_peek_changes(%s, NULL, NULL)", slot.name)


@pytest.mark.parametrize("begin", ["SELECT", "BEGIN"])
def test_settings_are_pinned_and_then_restored(db, slot, begin):
    db.sql(begin)
    assert column(decode(b"".join(slot.peek())), "a") == ['{"2021-04-03 10:00:00+00"}']
    assert settings(db) == UNUSUAL
    db.sql("COMMIT")
    assert settings(db) == UNUSUAL


def test_settings_are_restored_after_an_error(db, slot):
    db.sql("INSERT INTO t VALUES (2, '{infinity}'); INSERT INTO u VALUES (1)")
    db.sql("BEGIN; SAVEPOINT s")
    assert "missing" in refusal(slot, "exclude-columns=u(missing)").message_primary
    db.sql("ROLLBACK TO s")
    assert settings(db) == UNUSUAL
    db.sql("COMMIT")
    assert ids(decode(b"".join(slot.peek()))) == [1, 2, 1]


def test_settings_are_restored_after_streaming_an_aborted_transaction(db, slot):
    stream_early(db)
    db.sql("""
        BEGIN; INSERT INTO t SELECT g, '{epoch}' FROM generate_series(2, 2000) g;
        CREATE TABLE gone AS SELECT generate_series(1, 2000); ROLLBACK
    """)
    db.sql("INSERT INTO u VALUES (2)")
    db.sql("BEGIN")
    assert ids(decode(b"".join(slot.peek("streaming=on")))) == [1, 2]
    assert settings(db) == UNUSUAL


def test_many_calls_and_errors_in_one_backend(db, slot):
    backend = db.value("SELECT pg_backend_pid()")
    expected = slot.peek()
    for number in range(80):
        assert refusal(slot, "exclude-columns=t(missing)").message_hint
        # An invalidation must not reach the state that the failed call left behind.
        db.sql(f"ALTER TABLE u ADD c{number} int")
        assert slot.peek() == expected
    assert db.value("SELECT pg_backend_pid()") == backend
    assert not db.sql("SELECT name FROM pg_backend_memory_contexts WHERE name ~ '^pg_changelog'")
