"""Subscribers, and the retention that waits for them."""

import fcntl
import json
import os
import random
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from log.writer import Writer, flip, following, segments, write_log
from support.programs import BUILD, CHANGELOG, PATIENCE, changelog, read_changes, run, wait_until


def subscribers(log, *args, status=0):
    return changelog("subscribers", "--log", log, *args, status=status)


def listing(log):
    """For each name: its state, position, bytes behind, time waiting and filters."""
    rows = [line.split(maxsplit=5) for line in subscribers(log).stdout.splitlines()[1:]]
    return {name: rest for name, *rest in rows}


def size(log):
    return sum(segment.stat().st_size for segment in segments(log))


def unless_update_of(table, ignored):
    return lambda t, op, column: (t, op) != (table, "update") or column not in ignored


TEN = [
    ([], lambda t, op, column: True),
    (["-t", "t0"], lambda t, op, column: t == "t0"),
    (["-t", "t1", "-t", "t2"], lambda t, op, column: t != "t0"),
    (["-T", "t1"], lambda t, op, column: t != "t1"),
    (["-t", "public.*", "-T", "t0,t2"], lambda t, op, column: t == "t1"),
    (["--watch-columns", "t0(x)"], unless_update_of("t0", "yz")),
    (["--watch-columns", "t1(y, z)"], unless_update_of("t1", "x")),
    (["--watch-columns", "t0(z), t1(z), t2(z)"], lambda t, op, column: column in (None, "z")),
    (["-t", "t2", "--watch-columns", "t2(y)"], lambda t, op, c: t == "t2" and c in (None, "y")),
    (["-t", "t0", "--watch-columns", "t0(id)"], lambda t, op, c: t == "t0" and c is None),
]


def change_something(db, generator, rows, number):
    """Returns the table, operation, updated column and key."""
    table = generator.choice(list(rows))
    op = generator.choice(["insert", "update", "update", "delete"]) if rows[table] else "insert"
    key = number if op == "insert" else generator.choice(rows[table])
    column = generator.choice("xyz") if op == "update" else None
    if op == "insert":
        db.sql(f"INSERT INTO {table} VALUES ({key}, 0, 0, 0)")
        rows[table].append(key)
    elif op == "update":
        db.sql(f"UPDATE {table} SET {column} = {column} + 1 WHERE id = {key}")
    else:
        db.sql(f"DELETE FROM {table} WHERE id = {key}")
        rows[table].remove(key)
    return table, op, column, str(key)


def test_ten_subscribers_get_exactly_their_changes_from_one_slot(db, tmp_path):
    rows = {"t0": [], "t1": [], "t2": []}
    for table in rows:
        db.sql(f"CREATE TABLE {table} (id int PRIMARY KEY, x int, y int, z int)")
        db.sql(f"ALTER TABLE {table} REPLICA IDENTITY FULL")
    slot, log, generator, done = db.create_slot(), tmp_path / "log", random.Random(4), []

    with Writer(log, segment_size="2kB", retain_size="0") as writer:
        for i, (filters, _) in enumerate(TEN):
            subscribers(log, "add", f"s{i}", *filters)
        for last_round in (False, False, False, True):
            running = [i for i in range(10) if last_round or generator.random() < 0.6]
            with ExitStack() as stack:
                processes = [
                    stack.enter_context(following(log, tmp_path / f"{i}", "--subscriber", f"s{i}"))
                    for i in running
                ]
                for _ in range(5):
                    for _ in range(15):
                        done.append(change_something(db, generator, rows, len(done)))
                    writer.append(slot.get())
                    writer.sync()
                    writer.trim()
                for i in running:
                    wait_until(lambda i=i: listing(log)[f"s{i}"][2] == "0", f"s{i} to catch up")
                for process in processes:
                    process.terminate()
                assert [process.wait(PATIENCE) for process in processes] == [0] * len(running)
        writer.trim()
    assert len(segments(log)) == 1

    for i, (_, wants) in enumerate(TEN):
        changes = [json.loads(line) for line in (tmp_path / f"{i}").read_text().splitlines()]
        got = [(c["table"], c["op"], (c.get("after") or c["before"])["id"]) for c in changes]
        assert got == [(t, op, key) for t, op, column, key in done if wants(t, op, column)] != []


def test_subscriber_resumes_with_its_filters(tmp_path, recording):
    log = write_log(tmp_path / "log", recording.frames[:20])
    first = read_changes(log, "--subscriber", "s", "--tables", "b")
    write_log(log, recording.frames)
    second = read_changes(log, "--subscriber", "s")
    assert first and second
    assert first + second == [change for change in recording.changes if change["table"] == "b"]
    assert read_changes(log, "--subscriber", "s", "--tables", "b") == []
    assert listing(log)["s"] == ["idle", recording.changes[-1]["lsn"], "0", "0:00:00", "tables='b'"]

    refused = changelog("cat", log, "--subscriber", "s", "--tables", "a", status=1)
    assert 'its filter tables is "b"' in refused.stderr
    subscribers(log, "filter", "s")
    subscribers(log, "move", "s", "start")
    assert read_changes(log, "--subscriber", "s") == recording.changes


@pytest.mark.parametrize("field", ["lsn", "time"])
def test_until_leaves_the_rest_for_later(log, recording, field):
    first = read_changes(log, "--subscriber", "s", "--until", recording.changes[10][field])
    rest = read_changes(log, "--subscriber", "s")
    assert rest == recording.after(recording.changes[10]["lsn"])
    assert first + rest == recording.changes


def test_position_is_not_saved_when_the_output_fails(log, recording):
    argv = [CHANGELOG, "cat", log, "--subscriber", "s"]
    with open("/dev/full", "w") as full:
        assert subprocess.run(argv, stdout=full, stderr=subprocess.DEVNULL).returncode == 1
    reading, writing = os.pipe()
    os.close(reading)
    assert subprocess.run(argv, stdout=writing).returncode == 0
    os.close(writing)
    assert read_changes(log, "--subscriber", "s") == recording.changes


def test_move_and_lag(log, recording):
    subscribers(log, "add", "s", "end")
    assert read_changes(log, "--subscriber", "s") == []
    for point in ("lsn", "time"):
        subscribers(log, "move", "s", recording.changes[-3][point])
        behind = len(recording.frames[-1]) + len(recording.frames[-2])
        assert listing(log)["s"][1] == recording.changes[-3]["lsn"]
        assert behind <= int(listing(log)["s"][2]) < behind + 1024
        assert read_changes(log, "--subscriber", "s") == recording.changes[-2:]
    subscribers(log, "move", "s", "start")
    assert int(listing(log)["s"][2]) == size(log)

    assert "beyond" in subscribers(log, "move", "s", "FFFF/00000000", status=1).stderr
    assert "beyond" in subscribers(log, "add", "t", "FFFF/00000000", status=1).stderr
    assert "already" in subscribers(log, "add", "s", status=1).stderr
    assert "no subscriber" in subscribers(log, "move", "t", "end", status=1).stderr
    subscribers(log, "remove", "s")
    assert listing(log) == {} and list((log / "subscribers").iterdir()) == []


def test_name_has_one_user_at_a_time(log, tmp_path):
    with following(log, tmp_path / "out", "--subscriber", "s"):
        wait_until(lambda: (tmp_path / "out").stat().st_size)
        assert listing(log)["s"][0] == "active"
        assert "in use" in changelog("cat", log, "--subscriber", "s", status=1).stderr
        assert "in use" in subscribers(log, "remove", "s", status=1).stderr
    assert listing(log)["s"][0] == "idle"


@pytest.mark.parametrize("name", ["", "..", "../x", "a/b", ".x", "-x", "a b", "é", "x" * 101])
def test_bad_name(tmp_path, name):
    log = write_log(tmp_path / "log")
    before = set(tmp_path.rglob("*"))
    done = changelog("cat", log, f"--subscriber={name}", status=1)
    assert "invalid subscriber name" in done.stderr
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    "args",
    [["nonsense"], ["move", "s"], ["move", "s", "soon"], ["remove"], ["add", "s", "-t", "a.b.c("]],
)
def test_bad_usage(tmp_path, args):
    log = write_log(tmp_path / "log")
    assert "hint:" in subscribers(log, *args, status=2).stderr
    assert listing(log) == {}


def test_damaged_position_is_announced_and_holds_the_log(log, recording):
    subscribers(log, "add", "s", "end")
    flip(log / "subscribers" / "s.position", -2)
    assert "is damaged" in changelog("cat", log, "--subscriber", "s", status=1).stderr
    assert "is damaged" in changelog("inspect", log, status=1).stderr
    assert listing(log) == {"s": ["damaged"]}
    write_log(log, retain_size="0")
    subscribers(log, "move", "s", "start")
    assert read_changes(log, "--subscriber", "s") == recording.changes


def test_subscriber_can_be_moved_past_a_damaged_segment(log, recording):
    flip(segments(log)[0], 60)
    changelog("cat", log, "--subscriber", "s", status=1)
    after = read_changes(*segments(log)[1:])
    subscribers(log, "move", "s", recording.changes[-len(after) - 1]["lsn"])
    assert read_changes(log, "--subscriber", "s") == after


@pytest.mark.parametrize("limit", [{"retain_size": "0"}, {"retain_age": "0s"}])
def test_retention_waits_for_the_slowest(log, recording, limit):
    middle = recording.changes[-25]["lsn"]
    subscribers(log, "add", "fast", "end")
    subscribers(log, "add", "slow")
    everything = segments(log)
    assert segments(write_log(log, **limit))[0] == everything[0]

    subscribers(log, "move", "slow", middle)
    assert 1 < len(segments(write_log(log, **limit))) < len(everything)
    assert read_changes(log, "--subscriber", "slow") == recording.after(middle)
    assert len(segments(write_log(log, **limit))) == 1


def test_retention_removes_no_more_than_it_must(log):
    everything = segments(log)
    for segment in everything[:2]:
        os.utime(segment, (0, segment.stat().st_mtime - 2 * 86400))
    assert segments(write_log(log, retain_age="1d")) == everything[2:]
    assert segments(write_log(log, retain_size=str(size(log) - 1))) == everything[3:]


def test_quiet_log_expires_too(tmp_path, recording):
    log = write_log(tmp_path / "log", recording.frames)
    with Writer(log, retain_age="0s") as writer:
        writer.trim()
        writer.trim()
    assert read_changes(log) == []


def test_retention_stands_back_while_a_subscriber_is_placed(log):
    everything = segments(log)
    folder = os.open(log / "subscribers", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_SH)
    assert segments(write_log(log, retain_size="0")) == everything
    os.close(folder)
    assert segments(write_log(log, retain_size="0")) == everything[-1:]


def test_new_subscribers_never_fall_off_while_retention_runs(tmp_path, recording):
    log = write_log(tmp_path / "log")

    def write():
        with Writer(log, segment_size="1", retain_size="0") as writer:
            for number, frame in enumerate(recording.frames):
                writer.append([frame])
                writer.set_note(b"frames", str(number).encode())
                writer.sync()
                writer.trim()

    with ThreadPoolExecutor() as pool:
        writing, done = pool.submit(write), False
        while not done:
            done = writing.done()
            changes = read_changes(log, "--subscriber", "s")
            first = recording.changes.index(changes[0]) if changes else 0
            assert changes == recording.changes[first : first + len(changes)]
            assert listing(log)["s"][0] == "idle"
            subscribers(log, "remove", "s")
        writing.result()


def test_falling_off_the_end(log, recording):
    subscribers(log, "add", "s")
    write_log(log, max_size="3kB")
    assert size(log) <= 3072 and listing(log)["s"][0] == "fell-off"
    early = recording.changes[3]
    for args in (["--subscriber", "s"], *(["--since", p] for p in (early["lsn"], early["time"]))):
        done = changelog("cat", log, *args, status=1)
        assert "fallen off the end" in done.stderr and done.stdout == ""

    rest = read_changes(log)
    assert rest == recording.changes[-len(rest) :]
    assert read_changes(log, "--subscriber", "new") == rest
    subscribers(log, "move", "s", "start")
    assert read_changes(log, "--subscriber", "s") == rest


def test_follower_falls_off_the_end(tmp_path, recording):
    log = write_log(tmp_path / "log", recording.frames[:5])
    with following(log, tmp_path / "out") as process:
        wait_until(lambda: (tmp_path / "out").stat().st_size)
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        write_log(log, recording.frames, segment_size="1kB", max_size="2kB")
        process.send_signal(signal.SIGCONT)
        assert process.wait(PATIENCE) == 1
        assert "fallen off the end" in process.stderr.read()


def test_summary_example(db, create_database, tmp_path):
    db.sql("CREATE TABLE orders (id int PRIMARY KEY, product_id int, quantity int, status text)")
    db.sql("ALTER TABLE orders REPLICA IDENTITY FULL")
    slot, log, reports = db.create_slot(), tmp_path / "log", create_database()
    truth = "SELECT product_id, sum(quantity) FROM orders GROUP BY 1 ORDER BY 1"

    def refresh(*statements):
        for statement in statements:
            db.sql(statement)
        write_log(log, slot.get())
        done = run(BUILD / "examples" / "keep_summary", log, "", "--once", env=reports.env)
        assert reports.sql("SELECT product_id, units FROM units_sold ORDER BY 1") == db.sql(truth)
        assert listing(log)["units_sold"][2] == "0"
        return done.stdout.splitlines()

    insert = "INSERT INTO orders SELECT i, i % 4, i, 'new' FROM generate_series(1, 20) i"
    assert refresh(insert) == ["applied 20"]
    assert refresh("UPDATE orders SET status = 'paid', quantity = quantity") == []
    assert refresh(
        "UPDATE orders SET product_id = 9, status = 'moved' WHERE id < 3",
        "DELETE FROM orders WHERE product_id = 0",
    ) == ["applied 2", "applied 5"]
    subscribers(log, "move", "units_sold", "start")
    assert refresh() == []
    assert refresh("TRUNCATE orders", insert) == ["applied 1", "applied 20"]
