"""`changelog cat` and `inspect` on a log: seeking, following, and damage."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from log.writer import Writer, WriterError, flip, following, segments, write_log
from support.programs import CHANGELOG, PATIENCE, changelog, read_changes, run, wait_until
from support.slot import lsn_number, lsn_text


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def wait_for_lines(output, count):
    wait_until(lambda: output.read_text().count("\n") >= count, f"{count} lines")


def test_since_agrees_with_a_plain_file(log, recording):
    stream = b"".join(recording.frames)
    last = recording.changes[-1]
    points = ["0/0", "FFFF/00000000", "2001-01-01", "now", last["lsn"], last["time"]]
    for change in recording.changes[:30:4] + recording.changes[30::45]:
        points += [change["lsn"], f"{change['lsn']}:{change['seq']}", change["time"]]
    for point in points:
        expected = read_changes("-", "--since", point, stdin=stream)
        assert read_changes(log, "--since", point) == expected, point


@pytest.mark.parametrize("field", ["lsn", "time"])
def test_since_does_not_read_earlier_segments(log, recording, field):
    for segment in segments(log)[:-3]:
        flip(segment, -1)
    change = recording.changes[-3]
    assert read_changes(log, "--since", change[field]) == recording.changes[-2:]


def test_long_transaction_needs_no_temporary_file(db, tmp_path):
    db.sql("CREATE TABLE t (id int, v text)")
    slot = db.create_slot()
    db.sql("INSERT INTO t SELECT i, repeat('x', 1000) || i FROM generate_series(1, 10000) i")
    log = write_log(tmp_path / "log", slot.get("compression=none"))
    nowhere = {"TMPDIR": str(tmp_path / "missing")}
    assert "10000 insert" in run(CHANGELOG, "inspect", log, env=nowhere).stdout
    assert "missing" in run(CHANGELOG, "inspect", segments(log)[0], env=nowhere, status=1).stderr


def test_descriptors_do_not_grow_with_segments(tmp_path, recording):
    log = write_log(tmp_path / "log", recording.frames, segment_size="1")
    assert len(segments(log)) > 70
    done = run("sh", "-c", 'ulimit -n 12; exec "$@"', "sh", CHANGELOG, "cat", log, "-F", "jsonl")
    assert done.stdout.count("\n") == len(recording.changes)


def test_follow_across_segments_and_writers(tmp_path, recording):
    log, output = write_log(tmp_path / "log"), tmp_path / "out"
    with following(log, output) as process:
        for count in (5, 35, 70, len(recording.frames)):
            with Writer(log, segment_size="1kB") as writer:
                writer.append(recording.frames[:count])
                writer.sync()
                writer.append(recording.frames[count : count + 12])
            wait_for_lines(output, len(recording.up_to(count)))
            assert lines(output.read_text()) == recording.up_to(count)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0


def test_follow_stops_at_a_position_that_the_log_is_complete_to(log, recording, tmp_path):
    end = lsn_number(recording.changes[-1]["lsn"]) + 100
    with following(log, tmp_path / "out", "--until", lsn_text(end)) as process:
        wait_for_lines(tmp_path / "out", len(recording.changes))
        assert process.poll() is None
        with Writer(log) as writer:
            writer.sync(end)
        assert process.wait(PATIENCE) == 0


def test_follow_ends_with_its_consumer(log):
    argv = [CHANGELOG, "cat", log, "--follow", "--tables", "b"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            process.stdout.close()
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()


def test_follow_notices_that_the_log_was_removed(log, recording, tmp_path):
    with following(log, tmp_path / "out") as process:
        wait_for_lines(tmp_path / "out", len(recording.changes))
        shutil.rmtree(log)
        assert process.wait(PATIENCE) == 1
        assert "was removed" in process.stderr.read()


@pytest.mark.parametrize(
    "harm",
    [
        lambda segment: flip(segment, 20),
        lambda segment: flip(segment, -9),
        lambda segment: os.truncate(segment, segment.stat().st_size - 1),
        lambda segment: os.truncate(segment, 0),
        os.unlink,
    ],
    ids=["label", "frame", "cut", "emptied", "missing"],
)
def test_damaged_segment_is_announced(log, recording, harm):
    before = read_changes(*segments(log)[:2])
    harm(segments(log)[2])
    done = changelog("cat", log, "-F", "jsonl", "--text", status=1)
    printed = lines(done.stdout)
    assert "damaged" in done.stderr and ".frames" in done.stderr
    assert len(printed) >= len(before) and printed == recording.changes[: len(printed)]
    assert "damaged" in changelog("inspect", log, status=1).stderr


def test_loss_of_durable_bytes_stops_the_writer_too(tmp_path, recording):
    log = write_log(tmp_path / "log", recording.frames)
    [segment] = segments(log)
    os.truncate(segment, segment.stat().st_size - len(recording.frames[-1]))
    assert "cut short" in changelog("cat", log, status=1).stderr
    with pytest.raises(WriterError, match=f"lost {len(recording.frames[-1])} durable bytes"):
        Writer(log)

    (log / "durable").unlink()
    with pytest.raises(WriterError, match='"durable" is missing'):
        Writer(log)
    assert read_changes(segment) == recording.changes[:-1]


def test_one_copy_of_the_durable_end_is_enough(log, recording):
    for offset in (15, 4096 + 15):
        flip(log / "durable", offset)
        assert read_changes(log) == recording.changes
        write_log(log)
    flip(log / "durable", 15)
    flip(log / "durable", 4096 + 15)
    assert 'durable" is damaged' in changelog("cat", log, status=1).stderr


def test_inspect(log, recording):
    report = dict(
        (part.strip() for part in line.split(":", 1))
        for line in changelog("inspect", log).stdout.split("\n\n")[0].splitlines()
    )
    assert report["Segments"] == str(len(segments(log)))
    assert report["Bytes read"] == str(sum(s.stat().st_size for s in segments(log)))
    assert report["Complete up to"] == recording.changes[-1]["lsn"]
    assert report["Changes"].split()[0] == str(len(recording.changes))


def test_misuse(log, tmp_path):
    segment = segments(log)[0]
    assert "not a log" in changelog("cat", tmp_path, status=1).stderr
    assert "together" in changelog("cat", log, segment, status=1).stderr
    assert "together" in changelog("cat", segment, log, status=1).stderr
    assert "needs the folder" in changelog("cat", segment, "--follow", status=2).stderr
    assert "needs the folder" in changelog("cat", "--subscriber", "s", status=2).stderr
    assert "No such file" in changelog("cat", tmp_path / "no", "--subscriber", "s", status=1).stderr
