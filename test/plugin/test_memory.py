"""The walsender's memory does not grow with a transaction's size or with dropped tables."""

import re
import select

import msgpack

from format.stranger.envelope import Flag, frames
from plugin.reading import stream_early
from support.programs import wait_until
from support.slot import messages_until

MB = 1 << 20


def memory(slot):
    """The bytes of the plugin's memory contexts, and of all the walsender's."""
    db = slot.database
    pid = db.value("SELECT active_pid FROM pg_replication_slots WHERE slot_name = %s", slot.name)
    before = len(db.server.log())
    assert db.value("SELECT pg_log_backend_memory_contexts(%s)", pid)
    total = wait_until(lambda: re.search(r"Grand total: (\d+)", db.server.log()[before:]))
    own = re.findall(r"level: \d+; pg_changelog.*?: (\d+) total", total.string)
    assert own
    return sum(map(int, own)), int(total[1])


def consume(cursor, size):
    while size > 0:
        if message := cursor.read_message():
            size -= len(message.payload)
        else:
            select.select([cursor], [], [], 1)


def test_large_transaction(db):
    db.sql("CREATE TABLE t (id int, a int[], v text)")
    # This keeps the server's own share small and steady.
    stream_early(db)
    slot = db.create_slot()
    db.sql("INSERT INTO t SELECT g, ARRAY[g], lpad(g::text, 500) FROM generate_series(1, 100000) g")
    # The stream is 50 MB, so a client that pauses holds the walsender inside the transaction.
    with slot.stream("compression=none") as cursor:
        consume(cursor, MB)
        own_early, total_early = memory(slot)
        consume(cursor, 30 * MB)
        own_late, total_late = memory(slot)
    assert own_late < min(own_early + MB / 4, 16 * MB)
    assert total_late < total_early + 4 * MB


def test_buffers_of_a_huge_row_are_not_kept(db):
    db.sql("CREATE TABLE t (v text)")
    slot = db.create_slot()
    with slot.stream() as cursor:
        db.sql("INSERT INTO t VALUES (repeat('x', 40000000))")
        db.sql("INSERT INTO t VALUES ('small')")
        messages_until(cursor, db.lsn())
        assert memory(slot)[0] < 16 * MB


def test_dropped_tables(db):
    churn = """DO $$ BEGIN FOR i IN 1..%d LOOP
        CREATE TABLE t (a int, b int, c int);
        INSERT INTO t VALUES (i); COMMIT; DROP TABLE t; COMMIT;
    END LOOP; END $$"""
    slot = db.create_slot()
    with slot.stream() as cursor:
        db.sql(churn % 100)
        messages_until(cursor, db.lsn())
        early = memory(slot)[0]
        db.sql(churn % 600)
        last = messages_until(cursor, db.lsn())[-1]
        assert memory(slot)[0] < early + 32 * 1024

    # Refs are reused, which is what bounds a reader's memory.
    [frame] = frames(last.payload)
    assert Flag.DESCRIBES in frame.flags
    [(ref, _)] = msgpack.unpackb(frame.body)[2]
    assert ref < 100
