"""Work that is filtered out sends nothing, and holds nothing up."""

import select
from concurrent.futures import ThreadPoolExecutor

import pytest

from plugin.reading import decode, ids, receive, stream_early
from support.programs import wait_until
from support.slot import lsn_number


@pytest.mark.parametrize("streaming", ["off", "on"])
def test_sends_no_bytes_and_lets_the_slot_advance(db, tmp_path, streaming):
    db.psql("""
        CREATE TABLE noise (id int);
        CREATE TABLE t (id int PRIMARY KEY, amount int, phone int);
        ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t SELECT generate_series(1, 2000);
    """)
    stream_early(db)
    slot = db.create_slot()
    db.psql("""
        INSERT INTO noise SELECT generate_series(1, 2000);
        BEGIN; INSERT INTO noise SELECT generate_series(1, 2000); ROLLBACK;
        UPDATE t SET phone = 1;
        ALTER TABLE noise ALTER id TYPE bigint;
        TRUNCATE noise;
        SELECT pg_logical_emit_message(true, 'note', '');
    """)
    assert receive(slot)
    end = db.lsn()
    options = "tables=t", "watch-columns=t(amount)", "messages=off", f"streaming={streaming}"
    assert slot.receive(tmp_path / "changes.bin", *options, end=end).read_bytes() == b""
    assert lsn_number(slot.confirmed_lsn()) >= lsn_number(end)


def test_long_run_does_not_trip_wal_sender_timeout(db):
    if db.server.major < 15:
        pytest.skip("it takes a row filter, from PostgreSQL 15, to make filtering slow")
    # Checking all rows takes a few times the timeout.
    db.psql("""
        CREATE TABLE t (id int, v text DEFAULT 'four');
        CREATE PUBLICATION slow FOR TABLE t WHERE (md5(repeat(v, 100000)) = '' OR id = 0);
    """)
    slot = db.create_slot()
    db.sql("INSERT INTO t SELECT generate_series(3000, 0, -1)")
    db.sql("INSERT INTO t VALUES (0)")
    db.sql(f"ALTER DATABASE {db.name} SET wal_sender_timeout = '1s'")
    logged = len(db.server.log())
    assert ids(decode(receive(slot, "publications=slow"))) == [0, 0]
    assert "replication timeout" not in db.server.log()[logged:]


def test_synchronous_commit_of_a_filtered_transaction_returns(start_server):
    # Without a timeout the server sends no periodic keepalives that could hide a stall.
    settings = {"synchronous_standby_names": "*", "wal_sender_timeout": 0}
    db = start_server({**settings, "synchronous_commit": "local"}).create_database()
    db.sql("CREATE TABLE noise (id int); CREATE TABLE t (id int)")
    slot = db.create_slot()
    writer = db.connect(options="-c synchronous_commit=on").cursor()
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"

    def confirm_what_the_server_said(cursor):
        select.select([cursor], [], [], 0.05)
        assert cursor.read_message() is None
        cursor.send_feedback(cursor.wal_end, cursor.wal_end, force=True)

    with ThreadPoolExecutor() as pool, slot.stream("tables=t") as cursor:
        try:
            for _ in range(3):
                commit = pool.submit(writer.execute, "INSERT INTO noise VALUES (1)")
                wait_until(lambda: db.sql(waiting), "the commit to wait for its standby")
                wait_until(lambda c=commit: confirm_what_the_server_said(cursor) or c.done())
                commit.result()
        finally:
            writer.connection.cancel()
    assert db.value("SELECT count(*) FROM noise") == 3
