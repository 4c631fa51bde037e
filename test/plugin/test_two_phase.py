"""Slots made for two-phase commit send a transaction when it is prepared."""

import pytest

from format.stranger.envelope import Kind
from plugin.library import Reader
from plugin.reading import TINY_FRAMES, decode, ids, kinds, outline, stream_early
from support.programs import changelog, read_changes, wait_until
from support.slot import lsn_number


@pytest.fixture
def slot(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE noise (id int)")
    stream_early(db)
    return db.create_slot(two_phase=True)


def prepare(db, gid, work):
    db.sql(f"BEGIN; {work}; PREPARE TRANSACTION %s", gid)


def test_sent_at_prepare_and_delivered_at_commit(db, slot):
    prepare(db, "it's", "INSERT INTO t VALUES (1)")
    # A row might be left out, if decoding it read the catalogs and so noticed the rollback.
    prepare(db, "undone", "SELECT pg_logical_emit_message(true, 'undone', '')")
    db.sql("INSERT INTO t VALUES (2)")
    early = b"".join(slot.peek())
    assert kinds(early).count(Kind.PREPARE) == 2
    assert ids(decode(early)) == [2]

    db.sql("ROLLBACK PREPARED 'undone'")
    db.sql("COMMIT PREPARED %s", "it's")
    data = b"".join(slot.peek())
    assert [(each["after"]["id"], each.get("gid")) for each in decode(data)] == [
        ("2", None),
        ("1", "it's"),
    ]
    assert [each.outcome for each in Reader(data, uncommitted="on").deliveries()] == [
        *["in progress", "prepared"] * 2,
        *["committed", "aborted", "committed"],
    ]


@pytest.mark.parametrize("options", [[], [TINY_FRAMES], ["streaming=on"]], ids=str)
def test_prepared_transactions_outlive_a_reconnect(db, slot, tmp_path, options):
    file = tmp_path / "changes.bin"
    prepare(db, "large", "INSERT INTO t SELECT generate_series(1, 2000)")
    prepare(db, "small", "INSERT INTO t VALUES (0)")
    prepare(db, "undone", "INSERT INTO t VALUES (-1)")
    assert read_changes(slot.receive(file, *options)) == []
    db.sql("COMMIT PREPARED 'small'")
    db.sql("ROLLBACK PREPARED 'undone'")
    assert ids(read_changes(slot.receive(file, *options))) == [0]
    db.sql("COMMIT PREPARED 'large'")
    assert ids(read_changes(slot.receive(file, *options))) == list(range(2001))


def test_prepare_that_is_sent_again_counts_once(db, slot):
    prepare(db, "g", "INSERT INTO t VALUES (1), (2)")
    unconfirmed = b"".join(slot.peek())
    db.sql("COMMIT PREPARED 'g'")
    whole = b"".join(slot.peek())
    assert ids(decode(unconfirmed + unconfirmed + whole + whole)) == [1, 2]


def test_commit_without_its_prepare_is_an_error(db, slot):
    prepare(db, "g", "INSERT INTO t VALUES (1)")
    slot.get()
    db.sql("COMMIT PREPARED 'g'")
    assert "prepare" in changelog("cat", "-", stdin=b"".join(slot.get()), status=1).stderr.lower()


def test_confirmable_position_keeps_a_prepared_transaction_in_the_slot(db, slot):
    db.sql("INSERT INTO t VALUES (1)")
    prepare(db, "g", "INSERT INTO t VALUES (2)")
    db.sql("INSERT INTO t VALUES (3)")
    reader = Reader(b"".join(slot.peek()))
    assert len(reader.changes()) == 2
    with slot.stream() as cursor:
        safe = reader.confirmable(lsn_number(db.lsn()))
        cursor.send_feedback(flush_lsn=safe, force=True)
        wait_until(lambda: lsn_number(slot.confirmed_lsn()) == safe, "the confirmation to arrive")
    db.sql("COMMIT PREPARED 'g'")
    assert ids(slot.changes()) == [3, 2]


def test_empty_and_filtered_prepares(db, slot):
    prepare(db, "empty", "SELECT txid_current()")
    prepare(db, "filtered", "INSERT INTO noise VALUES (1)")
    first = b"".join(slot.get("tables=t"))
    db.sql("COMMIT PREPARED 'empty'")
    db.sql("COMMIT PREPARED 'filtered'")
    db.sql("INSERT INTO t VALUES (1)")
    assert outline(decode(first + b"".join(slot.get("tables=t")))) == ["insert t 1"]


def test_prepared_ddl_that_is_rolled_back_before_it_is_read(db, slot):
    prepare(db, "g", "ALTER TABLE t ADD ghost int; INSERT INTO t VALUES (1, 1)")
    db.sql("ROLLBACK PREPARED 'g'")
    db.sql("INSERT INTO t VALUES (2)")
    assert [change["after"] for change in slot.changes()] == [{"id": "2"}]


def test_prepare_from_another_origin(db, slot):
    db.psql("""
        SELECT pg_replication_origin_create('preparer');
        SELECT pg_replication_origin_session_setup('preparer');
        BEGIN;
        SELECT pg_replication_origin_xact_setup('0/AB', now());
        INSERT INTO t VALUES (1);
        PREPARE TRANSACTION 'g';
        COMMIT PREPARED 'g';
        SELECT pg_replication_origin_session_reset();
        INSERT INTO t VALUES (2);
        SELECT pg_replication_origin_drop('preparer');
    """)
    assert [change.get("origin") for change in decode(b"".join(slot.peek()))] == ["preparer", None]
    assert ids(slot.changes("origin=none")) == [2]
