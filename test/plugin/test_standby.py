"""Decoding on a standby, and a slot that survives a failover."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from plugin.reading import ids, outline
from support.programs import read_changes, wait_until
from support.slot import Slot


@pytest.fixture
def start_pair(server, start_server):
    def start(version):
        if server.major < version:
            pytest.skip(f"this needs PostgreSQL {version}")
        primary = start_server()
        db = primary.create_database()
        db.sql("CREATE TABLE t (id int PRIMARY KEY, a date[])")
        db.sql("SELECT pg_create_physical_replication_slot('standby', true)")
        settings = {"primary_slot_name": "standby", "hot_standby_feedback": "on"}
        standby = start_server(settings, standby_of=primary)
        return db, standby.database(db.name)

    return start


def test_decoding_on_a_standby_and_after_its_promotion(start_pair, tmp_path):
    db, replica = start_pair(16)
    with ThreadPoolExecutor() as pool:
        # The slot waits for a list of running transactions, which only the primary can write.
        creation = pool.submit(replica.create_slot)
        wait_until(lambda: db.sql("SELECT pg_log_standby_snapshot()") and creation.done())
    slot, file = creation.result(), tmp_path / "changes.bin"

    db.psql("INSERT INTO t VALUES (1, '{2021-04-03}'); ALTER TABLE t ALTER id TYPE bigint;")
    replica.server.catch_up(db.server)
    changes = read_changes(slot.receive(file))
    assert outline(changes) == ["insert t 1", "truncate t rewrite", "snapshot t 1"]
    assert changes[0]["after"]["a"] == "{2021-04-03}"

    replica.server.promote()
    replica.sql("INSERT INTO t VALUES (2)")
    assert outline(read_changes(slot.receive(file)))[3:] == ["insert t 2"]


def test_failover_slot_across_a_promotion(start_pair, tmp_path):
    db, replica = start_pair(17)
    file = tmp_path / "changes.bin"
    db.sql("SELECT pg_create_logical_replication_slot('s', 'pg_changelog', failover => true)")
    slot = Slot(db, "s")
    # The standby refuses a slot that needs older catalog rows than it has. So no transaction may
    # come before the first copy, not even the one of `catch_up`.
    created = slot.confirmed_lsn()
    wait_until(lambda: replica.value("SELECT pg_last_wal_replay_lsn() >= %s", created))
    replica.sql("SELECT pg_sync_replication_slots()")
    assert replica.sql("SELECT 1 FROM pg_replication_slots WHERE synced AND NOT temporary")

    db.sql("INSERT INTO t VALUES (1)")
    slot.receive(file)
    replica.server.catch_up(db.server)
    replica.sql("SELECT pg_sync_replication_slots()")
    # The copy now lags: row 2 will be sent twice, and row 3 only by the new primary.
    db.sql("INSERT INTO t VALUES (2)")
    slot.receive(file)
    db.sql("INSERT INTO t VALUES (3)")
    replica.server.catch_up(db.server)
    db.server.stop()
    replica.server.promote()
    replica.sql("INSERT INTO t VALUES (4)")
    assert ids(read_changes(Slot(replica, "s").receive(file))) == [1, 2, 3, 4]
