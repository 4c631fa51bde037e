"""streaming=on: large transactions are sent early, and only committed changes are delivered."""

import pytest

from format.stranger.envelope import Kind
from plugin.library import Reader
from plugin.reading import TINY_FRAMES, decode, ids, kinds, outline, read, receive, stream_early
from support.slot import messages_until


def rows(first, last, table="t"):
    return f"INSERT INTO {table} (id) SELECT generate_series({first}, {last});"


def message(prefix):
    return f"SELECT pg_logical_emit_message(true, '{prefix}', '');"


def messages(count):
    return f"SELECT pg_logical_emit_message(true, 'many', '') FROM generate_series(1, {count});"


class Follower:
    """Reads along after each step, so that the server streams rows before their fate is known."""

    def __init__(self, db, cursor):
        self.db, self.cursor, self.data = db, cursor, b""

    def run(self, *steps, on=None):
        for step in steps:
            (on or self.db.connection).cursor().execute(step)
            received = messages_until(self.cursor, self.db.server.admin.lsn())
            self.data += b"".join(each.payload for each in received)


@pytest.fixture
def slot(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY)")
    stream_early(db)
    return db.create_slot()


@pytest.fixture(params=[[], [TINY_FRAMES]], ids=["default", "tiny"])
def live(db, slot, request):
    with slot.copy(f"{db.name}_live").stream("streaming=on", *request.param) as cursor:
        yield Follower(db, cursor)


def test_off_by_default(db, slot):
    db.sql(rows(1, 2000))
    assert Kind.STREAM not in kinds(receive(slot))


def test_rows_are_sent_before_the_commit_and_delivered_after_it(slot, live):
    live.run("BEGIN;" + rows(1, 2000))
    assert Kind.STREAM in kinds(live.data)
    assert decode(live.data) == []
    live.run("COMMIT")
    assert ids(decode(live.data)) == list(range(1, 2001))
    assert decode(live.data) == read(slot)


def test_nested_savepoints(slot, live):
    live.run(
        "BEGIN;" + rows(1, 700),
        "SAVEPOINT a;" + rows(701, 1400),
        "SAVEPOINT b;" + rows(1, 700, "u"),
        "SAVEPOINT c;" + rows(1401, 2100) + "RELEASE c;" + rows(2101, 2800),
        "ROLLBACK TO b;" + rows(3001, 3700),
        "RELEASE a; SAVEPOINT d; SAVEPOINT e;" + rows(4001, 5400),
        "ROLLBACK TO d;" + rows(1, 1, "u") + "COMMIT",
    )
    assert Kind.ROLLBACK in kinds(live.data)
    assert ids(decode(live.data)) == [*range(1, 1401), *range(3001, 3701), 1]
    assert decode(live.data) == read(slot)


@pytest.mark.parametrize(
    "undone",
    [
        message("undone") + rows(1001, 2400),
        rows(1001, 1100) + message("undone") + rows(1101, 2400),
        messages(1000),
        "TRUNCATE u;" + rows(1001, 2400),
    ],
    ids=["message first", "message between", "only messages", "truncate"],
)
def test_everything_in_a_rolled_back_savepoint_is_withdrawn(slot, live, undone):
    live.run(
        "BEGIN;" + rows(1, 700) + message("before"),
        "SAVEPOINT s;" + undone,
        "ROLLBACK TO s;" + message("after") + "COMMIT",
    )
    assert outline(decode(live.data))[699:] == ["insert t 700", "message before", "message after"]


def test_transaction_whose_rows_are_all_withdrawn(live):
    live.run("BEGIN; SAVEPOINT s;" + rows(1, 2000), "ROLLBACK TO s; COMMIT", rows(1, 1))
    assert outline(decode(live.data)) == ["insert t 1"]


def test_interleaved_transactions_arrive_in_commit_order(db, slot, live):
    first, second, third = db.connect(), db.connect(), db.connect()
    live.run("BEGIN;" + rows(1, 1000), on=first)
    live.run("BEGIN; ALTER TABLE u ADD v int DEFAULT 1;" + rows(1, 1000, "u"), on=second)
    live.run("BEGIN;" + rows(5001, 6000), on=third)
    live.run(rows(9000, 9000))
    live.run(rows(1001, 2000), on=first)
    live.run("COMMIT", on=second)
    live.run("ROLLBACK", on=third)
    live.run(rows(2001, 2001, "u") + "COMMIT", on=first)
    assert ids(decode(live.data)) == [9000, *range(1, 1001), *range(1, 2002)]
    assert decode(live.data) == read(slot)


def test_description_from_an_aborted_transaction_is_forgotten(slot, live):
    live.run(rows(1, 1), "BEGIN; ALTER TABLE t ADD ghost int;" + rows(2, 2000))
    live.run("ROLLBACK", rows(2, 2))
    assert [change["after"] for change in decode(live.data)] == [{"id": "1"}, {"id": "2"}]


@pytest.mark.parametrize("undo", ["ROLLBACK TO s", "ROLLBACK; BEGIN"])
def test_abort_noticed_in_the_middle_of_a_row(db, slot, undo):
    db.sql("CREATE TYPE mood AS ENUM ('calm', 'cross'); ALTER TABLE t ADD m mood, ADD z int")
    # The first use of a label reads the catalog, and there the server finds the abort.
    db.psql(f"""
        BEGIN;
        INSERT INTO t VALUES (1, 'calm', 1);
        SAVEPOINT s;
        INSERT INTO t SELECT g, CASE WHEN g > 50 THEN 'cross'::mood END, g
            FROM generate_series(2, 3000) g;
        CREATE TABLE gone AS SELECT generate_series(1, 2000) id;
        {undo};
        INSERT INTO t SELECT g, 'cross', g FROM generate_series(2, 1000) g;
        COMMIT;
    """)
    expected = read(slot)
    assert ids(expected)[-999:] == list(range(2, 1001))
    assert read(slot, "streaming=on") == read(slot, "streaming=on", TINY_FRAMES) == expected


def test_reconnect_in_the_middle_of_a_transaction(db, slot, tmp_path):
    file, writer = tmp_path / "changes.bin", db.connect().cursor()
    writer.execute("BEGIN;" + rows(1, 1500))
    db.sql(rows(1, 1, "u"))
    assert Kind.STREAM in kinds(slot.receive(file, "streaming=on").read_bytes())
    writer.execute(rows(1501, 3000) + "COMMIT")
    assert ids(decode(slot.receive(file, "streaming=on").read_bytes())) == [1, *range(1, 3001)]


def test_reader_spools_to_disk(db, slot, tmp_path):
    db.sql(rows(1, 5000))
    data = receive(slot, "streaming=on", "compression=none")
    spooled = Reader(data, spool_memory="1kB", spool_directory=tmp_path).changes()
    assert [change.line for change in spooled] == decode(data)
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(RuntimeError, match="absent"):
        Reader(data, spool_memory="1kB", spool_directory=tmp_path / "absent").changes()


def test_consumer_can_see_changes_early(live):
    live.run("BEGIN;" + rows(1, 1000), "SAVEPOINT s;" + rows(1001, 3000), "ROLLBACK TO s; COMMIT")
    live.run("BEGIN;" + rows(5001, 7000), "ROLLBACK")
    held, outcomes = {}, []
    for delivery in Reader(live.data, uncommitted="on").deliveries():
        changes = held.setdefault(delivery.xid, [])
        changes += [change.line for change in delivery.changes]
        if delivery.outcome == "rolled back":
            assert len(changes) > delivery.kept
            del changes[delivery.kept :]
        elif delivery.outcome != "in progress":
            outcomes.append((delivery.outcome, ids(held.pop(delivery.xid))[:1001]))
    assert outcomes == [("committed", list(range(1, 1001))), ("aborted", list(range(5001, 6002)))]


@pytest.mark.parametrize(
    "undone",
    [rows(1001, 7000), message("undone") + rows(1001, 7000), messages(6000)],
    ids=["rows", "message first", "only messages"],
)
def test_savepoint_that_was_spilled_to_disk_before_it_was_streamed(db, slot, tmp_path, undone):
    # The server spills what precedes the confirmed position, and restores 4096 changes at once.
    file, writer = tmp_path / "changes.bin", db.connect().cursor()
    writer.execute("BEGIN;" + rows(1, 10) + "SAVEPOINT s;" + undone)
    db.sql(rows(1, 1, "u"))
    slot.receive(file, "streaming=on")
    writer.execute(messages(2000))
    with slot.stream("streaming=on") as cursor:
        live = Follower(db, cursor)
        live.run("SELECT")
        assert Kind.STREAM in kinds(live.data)
        live.run("ROLLBACK TO s;" + rows(11, 11) + "COMMIT", on=writer.connection)
    assert outline(decode(live.data)) == [f"insert t {row}" for row in range(1, 12)]
