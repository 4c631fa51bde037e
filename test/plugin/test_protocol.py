"""Messages and positions as a replication client sees them."""

import msgpack
import pytest
from psycopg2.extras import LogicalReplicationConnection

from format.stranger.envelope import Flag, Kind, frames
from plugin.reading import TINY_FRAMES, decode, ids, kinds, large_text, outline, receive
from support.programs import wait_until
from support.slot import Slot, lsn_number, messages_until


def messages_of(slot, *options, start="0/0"):
    with slot.stream(*options, start=start) as cursor:
        return messages_until(cursor, slot.database.lsn())


def joined(messages):
    return b"".join(message.payload for message in messages)


@pytest.fixture
def slot(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v text)")
    return db.create_slot()


def test_slot_made_by_a_client_continues_its_exported_snapshot(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    cursor = db.connect(connection_factory=LogicalReplicationConnection).cursor()
    cursor.execute(f"CREATE_REPLICATION_SLOT {db.name} LOGICAL pg_changelog EXPORT_SNAPSHOT")
    snapshot = cursor.fetchone()[2]
    db.sql("INSERT INTO t VALUES (2)")
    db.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT %s", snapshot)
    assert db.sql("SELECT id FROM t") == [(1,)]
    db.sql("COMMIT")

    cursor.start_replication_expert(f"START_REPLICATION SLOT {db.name} LOGICAL 0/0")
    messages = messages_until(cursor, db.lsn())
    assert ids(decode(joined(messages))) == [2]

    cursor.send_feedback(flush_lsn=messages[-1].data_start, force=True)
    slot = Slot(db, db.name)
    wait_until(lambda: lsn_number(slot.confirmed_lsn()) >= messages[-1].data_start)
    cursor.connection.close()
    slot.wait_until_free()
    db.sql("INSERT INTO t VALUES (3)")
    assert ids(slot.changes()) == [3]


def test_small_transaction_is_one_message_with_its_xid_time_and_lsn(start_server):
    db = start_server({"track_commit_timestamp": "on"}).create_database()
    db.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY)")
    slot = db.create_slot()
    xid = db.value("""
        INSERT INTO t VALUES (1), (2); INSERT INTO u VALUES (1); DELETE FROM t; TRUNCATE u;
        SELECT pg_logical_emit_message(true, 'p', 'c'); SELECT txid_current()
    """)
    time = db.value(
        "SELECT to_char(pg_xact_commit_timestamp(%s::text::xid), %s)",
        xid,
        'YYYY-MM-DD"T"HH24:MI:SS.US"Z"',
    )
    messages = messages_of(slot)
    assert [kinds(message.payload) for message in messages] == [[Kind.START], [Kind.COMMIT]]
    changes = decode(joined(messages))
    assert [change["seq"] for change in changes] == list(range(7))
    assert {(each["xid"], each["time"], lsn_number(each["lsn"])) for each in changes} == {
        (xid, time, messages[1].data_start)
    }


@pytest.mark.parametrize("options", [[], ["streaming=on"]])
def test_empty_transactions_send_nothing(db, slot, options):
    db.psql("""
        SELECT txid_current();
        CREATE TABLE u (id int);
        CREATE TEMP TABLE scratch AS SELECT 1;
        BEGIN; INSERT INTO t VALUES (1); ROLLBACK;
        BEGIN; SAVEPOINT s; INSERT INTO t VALUES (1); ROLLBACK TO s; COMMIT;
        ANALYZE t;
    """)
    assert messages_of(slot, *options) == []


def test_nothing_is_held_back_past_a_commit(db, slot):
    with slot.stream() as cursor:
        received = b""
        for row in 1, 2, 3:
            db.sql("INSERT INTO t VALUES (%s)", row)
            received += joined(messages_until(cursor, db.lsn()))
            assert ids(decode(received)) == list(range(1, row + 1))


def test_only_the_last_message_of_a_commit_carries_its_lsn(db, slot):
    db.sql("INSERT INTO t SELECT g, md5(g::text) FROM generate_series(1, 500) g")
    db.sql(f"INSERT INTO t VALUES (0, {large_text()})")
    db.sql(f"SELECT pg_logical_emit_message(false, 'outside', {large_text()})")
    messages = messages_of(slot, TINY_FRAMES)
    assert {Kind.PART, Kind.PIECE} < set(kinds(joined(messages)))

    highest, commits = 0, 0
    for message in messages:
        [frame] = frames(message.payload)
        if frame.kind == Kind.COMMIT:
            assert highest < frame.head[1] == message.data_start
            commits += 1
        highest = max(highest, message.data_start)
    assert commits == 3


def test_start_position_skips_earlier_transactions(db, slot):
    db.sql("INSERT INTO t VALUES (1)")
    start = db.lsn()
    db.sql("INSERT INTO t VALUES (2)")
    assert outline(decode(joined(messages_of(slot, start=start)))) == ["insert t 2"]


def test_table_is_described_once_and_again_when_it_changes(db, slot):
    db.psql("""
        INSERT INTO t VALUES (1);
        INSERT INTO t VALUES (2);
        ANALYZE t;
        CREATE TYPE unrelated AS ENUM ();
        INSERT INTO t VALUES (3);
        ALTER TABLE t ADD extra int;
        INSERT INTO t VALUES (4);
        INSERT INTO t VALUES (5);
    """)
    commits = list(frames(receive(slot)))[1:]
    assert [Flag.DESCRIBES in each.flags for each in commits] == [True, False, False, True, False]


def test_stock_library_walks_what_pg_recvlogical_wrote(db, slot):
    db.sql("INSERT INTO t SELECT g, md5(g::text) FROM generate_series(1, 5000) g")
    db.sql("INSERT INTO t VALUES (0)")
    unpacker = msgpack.Unpacker()
    unpacker.feed(receive(slot))
    values = list(unpacker)
    assert {value.code for value in values[::2]} == {67}
    assert values[1::2] == [10] * len(values[::2])
