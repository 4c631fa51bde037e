"""However pg_recvlogical or the server is stopped, the file reads as each change once."""

import random
import resource
import signal
import subprocess

import pytest

from plugin.reading import TINY_FRAMES, decode, ids, large_text, read, receive, stream_early
from support.programs import changelog, read_changes, wait_until
from support.slot import lsn_number, lsn_text

OPTION_SETS = pytest.mark.parametrize(
    "options", [[TINY_FRAMES], [TINY_FRAMES, "streaming=on"]], ids=["plain", "streaming"]
)


@pytest.fixture
def slot(db):
    db.sql("CREATE TABLE t (id serial PRIMARY KEY, v text)")
    stream_early(db)
    return db.create_slot()


def write(db, rng, transactions):
    many = "INSERT INTO t (v) SELECT md5(g::text) FROM generate_series(1, 600) g"
    choices = [
        "INSERT INTO t (v) VALUES ('small')",
        "UPDATE t SET v = 'updated' WHERE id = (SELECT max(id) FROM t)",
        f"INSERT INTO t (v) VALUES ({large_text()})",
        f"SELECT pg_logical_emit_message(false, 'outside', {large_text()})",
        many,
        f"BEGIN; {many}; SAVEPOINT s; {many}; ROLLBACK TO s; COMMIT",
        f"ALTER TABLE t ADD c{rng.getrandbits(40)} int; INSERT INTO t (v) VALUES ('altered')",
    ]
    for statement in rng.choices(choices[:-1], k=transactions - 1) + choices[-1:]:
        db.sql(statement)


def start_receiver(slot, file, options, end=None, **popen):
    file.touch()
    command = slot.recvlogical_command(file, *options, end=end)
    return subprocess.Popen(command, env=slot.database.env, stderr=subprocess.DEVNULL, **popen)


def receive_until_disk_is_full(slot, file, options, room):
    """A limit on the file's size cuts a write at exactly the byte that the seed chose."""
    limit = file.stat().st_size + room

    def set_limits():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    start_receiver(slot, file, options, slot.database.lsn(), preexec_fn=set_limits).wait()
    slot.wait_until_free()
    return file.stat().st_size == limit


@OPTION_SETS
def test_killed_at_random(db, slot, tmp_path, options):
    rng, file = random.Random(1), tmp_path / "changes.bin"
    witness = db.create_slot()
    for _ in range(10):
        write(db, rng, 4)
        file.touch()
        size = file.stat().st_size
        receiver = start_receiver(slot, file, options)
        try:
            wait_until(lambda size=size: file.stat().st_size > size, "the receiver to write")
            write(db, rng, rng.randint(1, 3))
            receiver.send_signal(rng.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT]))
            receiver.wait()
        finally:
            receiver.kill()
        slot.wait_until_free()
    assert read_changes(slot.receive(file, *options)) == witness.changes()


@OPTION_SETS
def test_cut_off_in_the_middle_of_a_write(db, slot, tmp_path, options):
    rng, file = random.Random(2), tmp_path / "changes.bin"
    witness = db.create_slot()
    file.touch()
    cuts = 0
    for _ in range(3):
        write(db, rng, 8)
        expected = read(witness)
        for room in [rng.randrange(1, limit) for limit in (20000, 12, 150, 5000, 30, 20000)]:
            cuts += receive_until_disk_is_full(slot, file, options, room)
            so_far = read_changes(file)
            assert so_far == expected[: len(so_far)]
        assert read_changes(slot.receive(file, *options)) == expected
    assert cuts >= 12


def test_cut_off_at_every_byte(db, slot):
    db.sql("INSERT INTO t (v) VALUES ('a')")
    # A frame that ends as a start frame begins is completed by the start frame that interrupts it.
    db.sql(r"SELECT pg_logical_emit_message(true, 'p', '\xc90000'::bytea)")
    run = receive(slot, "compression=none")
    expected = decode(run)
    assert len(expected) == 2
    assert decode(b"".join(run[:size] for size in range(len(run) + 1))) == expected
    assert decode(b"".join(run[:size] for size in range(len(run), 0, -1)) + run) == expected


@OPTION_SETS
def test_stopped_at_end_positions(db, slot, tmp_path, options):
    rng, file = random.Random(3), tmp_path / "changes.bin"
    first = lsn_number(db.lsn())
    write(db, rng, 12)
    expected = read(slot)
    commits = sorted({lsn_number(change["lsn"]) for change in expected})
    anywhere = [rng.randrange(first, commits[-1]) for _ in range(8)]
    for end in sorted(commits + anywhere):
        so_far = read_changes(slot.receive(file, *options, end=lsn_text(end)))
        assert so_far == expected[: len(so_far)]
        assert len(so_far) >= sum(lsn_number(change["lsn"]) <= end for change in expected)
    assert so_far == expected


def test_file_rotated_between_any_two_messages(db, slot, tmp_path):
    write(db, random.Random(4), 6)
    messages = slot.peek(TINY_FRAMES, "streaming=on")
    files = [tmp_path / str(number) for number in range(len(messages))]
    for file, message in zip(files, messages, strict=True):
        file.write_bytes(message + b"\n")
    assert read_changes(*files) == read(slot)
    assert changelog("cat", *files[1:], status=1).stdout == ""


def test_slot_that_moves_back_over_a_restart(start_server, tmp_path):
    server, file = start_server(), tmp_path / "changes.bin"
    db = server.create_database()
    db.sql("CREATE TABLE t (id int PRIMARY KEY)")
    slot = db.create_slot()
    for row, mode in (1, "fast"), (2, "immediate"):
        db.sql("INSERT INTO t VALUES (%s)", row)
        slot.receive(file)
        server.restart(mode)
    db.sql("INSERT INTO t VALUES (3)")
    assert ids(read_changes(slot.receive(file))) == [1, 2, 3]
