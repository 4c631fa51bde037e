"""The option skip-to gives what an advanced slot gives, or else an error."""

import random

import psycopg2
import pytest

from plugin.reading import decode, outline, refusal
from plugin.workload import Writer
from support.slot import lsn_number, lsn_text

DECLINED = "55000"
FILLER = "INSERT INTO t SELECT generate_series(100, 2000)"


def after_advance(slot, position):
    copy = slot.copy(f"{slot.name}_copy")
    try:
        slot.database.sql("SELECT pg_replication_slot_advance(%s, %s)", copy.name, position)
        return copy.peek()
    finally:
        copy.drop()


def skipped_to(slot, position):
    return outline(decode(b"".join(slot.peek(f"skip-to={position}"))))


@pytest.fixture
def slot(db):
    db.sql("CREATE TABLE t (id int)")
    return db.create_slot()


def test_random_positions_in_a_random_workload(db, slot):
    rng = random.Random(1)
    start = lsn_number(db.lsn())
    writers = [Writer(db, f"writer{number}", rng) for number in range(2)]
    for step in range(200):
        writer = rng.choice(writers)
        writer.step()
        if step % 10 == 0:
            writer.run(f"SELECT pg_logical_emit_message({rng.random() < 0.5}, 'step', '{step}')")
    for writer in writers:
        writer.finish()

    outcomes = set()
    for number in rng.sample(range(start, lsn_number(db.lsn())), 12):
        try:
            sent = slot.peek(f"skip-to={lsn_text(number)}")
        except psycopg2.Error as error:
            outcomes.add(error.pgcode)
        else:
            outcomes.add("sent")
            # Only the start frames differ.
            assert sent[1:] == after_advance(slot, lsn_text(number))[1:]
    assert outcomes - {DECLINED} == {"sent"}


@pytest.mark.parametrize(
    "early_work",
    [
        "INSERT INTO t VALUES (1)",
        "SAVEPOINT a; SAVEPOINT b; INSERT INTO t VALUES (1)",
        "SELECT pg_logical_emit_message(true, 'early', '')",
    ],
)
@pytest.mark.parametrize("is_prepared", [False, True])
def test_a_transaction_that_began_long_before(db, slot, early_work, is_prepared):
    other = db.connect().cursor()
    other.execute(f"BEGIN; {early_work}")
    if is_prepared:
        other.execute(f"PREPARE TRANSACTION '{db.name}'")
    db.sql(FILLER)
    position = db.lsn()
    other.execute(f"COMMIT PREPARED '{db.name}'" if is_prepared else "COMMIT")
    db.sql("INSERT INTO t VALUES (2)")

    error = refusal(slot, f"skip-to={position}")
    assert error.sqlstate == DECLINED
    assert "pg_replication_slot_advance" in error.message_hint


def test_a_transaction_that_began_shortly_before_is_whole(db, slot):
    db.sql(FILLER)
    db.sql("SELECT pg_logical_emit_message(false, 'before', '')")
    other = db.connect().cursor()
    other.execute("BEGIN; INSERT INTO t VALUES (1)")
    db.sql("INSERT INTO t VALUES (2)")
    position = db.lsn()
    db.sql("SELECT pg_logical_emit_message(false, 'after', '')")
    other.execute("INSERT INTO t VALUES (3); COMMIT")
    assert skipped_to(slot, position) == ["message after", "insert t 1", "insert t 3"]


def test_a_position_before_the_slot_skips_nothing(db, slot):
    db.sql("INSERT INTO t VALUES (1)")
    assert skipped_to(slot, "0/1") == ["insert t 1"]


def test_it_is_refused_where_transactions_are_sent_before_their_commit(db, slot):
    for error in (
        refusal(slot, "skip-to=0/1", "streaming=on"),
        refusal(db.create_slot(two_phase=True), "skip-to=0/1"),
    ):
        assert "streaming or a two-phase slot" in error.message_primary
