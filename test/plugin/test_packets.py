"""The frames of a backlog share packets, and those of the present do not wait."""

import select
import socket
import struct
import time

import pytest

from plugin.reading import decode, ids
from support.programs import wait_until
from support.slot import messages_until

TRANSACTIONS = 1000
DATA_SEGMENTS_IN = 152  # its offset in Linux's struct tcp_info


def packets_received(cursor):
    with socket.fromfd(cursor.fileno(), socket.AF_INET, socket.SOCK_STREAM) as connection:
        info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 256)
    return struct.unpack_from("I", info, DATA_SEGMENTS_IN)[0]


def slot_with_backlog(db):
    """Filtered rows slow the server, as the kernel also joins packets for a client that lags.

    WAL without frames follows the last commit, so nothing comes to push that out.
    """
    db.sql("CREATE TABLE t (id int); CREATE TABLE noise (id int)")
    slot = db.create_slot()
    work = "INSERT INTO t VALUES (i); INSERT INTO noise SELECT generate_series(1, 100); COMMIT"
    db.psql(f"DO $$ BEGIN FOR i IN 1..{TRANSACTIONS} LOOP {work}; END LOOP; END $$")
    db.psql("BEGIN; INSERT INTO t SELECT generate_series(1, 5000); ROLLBACK; CHECKPOINT")
    time.sleep(1.1)  # The plugin takes a commit for late after a second.
    return slot


def test_a_backlog_arrives_whole_in_few_packets(db):
    with slot_with_backlog(db).stream("tables=t") as cursor:
        messages = messages_until(cursor, db.lsn())
        assert packets_received(cursor) < TRANSACTIONS / 20
    changes = decode(b"".join(message.payload for message in messages))
    assert ids(changes) == list(range(1, TRANSACTIONS + 1))


@pytest.mark.parametrize(
    "statement", ["INSERT INTO t VALUES (0)", "SELECT pg_logical_emit_message(false, 'x', 'y')"]
)
def test_after_a_backlog_a_frame_is_sent_at_once(db, statement):
    def arrives_as_it_is_sent(cursor):
        db.sql(statement)
        end = db.lsn()
        sent = "SELECT 1 FROM pg_stat_replication WHERE sent_lsn >= %s"
        wait_until(lambda: db.sql(sent, end), "the frame to be sent")
        arrived = bool(select.select([cursor], [], [], 0)[0])
        messages_until(cursor, end)
        return arrived

    with slot_with_backlog(db).stream("tables=t") as cursor:
        messages_until(cursor, db.lsn())
        assert sum(arrives_as_it_is_sent(cursor) for _ in range(5)) >= 3
