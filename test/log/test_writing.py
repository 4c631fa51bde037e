"""What the writer keeps, drops and refuses."""

import stat

import pytest

from log.writer import Writer, WriterError, segments, write_log
from support.programs import changelog, read_changes
from support.slot import lsn_number


def test_each_segment_is_a_stream_of_its_own(log, recording):
    assert len(segments(log)) > 5
    assert read_changes(log) == recording.changes
    assert [c for segment in segments(log) for c in read_changes(segment)] == recording.changes
    assert read_changes(*segments(log)) == recording.changes


def test_frames_are_kept_as_received(log, recording):
    stored = b"".join(segment.read_bytes() for segment in segments(log))
    assert all(frame in stored for frame in recording.frames)


def test_files_are_private(tmp_path, recording):
    (tmp_path / "log").mkdir(0o755)
    log = write_log(tmp_path / "log", recording.frames)
    changelog("cat", log, "--subscriber", "s")
    assert {stat.S_IMODE(path.stat().st_mode) for path in [log, *log.rglob("*")]} == {0o600, 0o700}


def test_readers_see_only_what_is_durable(tmp_path, recording):
    log = tmp_path / "log"
    with Writer(log, segment_size="1kB") as writer:
        writer.append(recording.frames[:10])
        assert read_changes(log) == []
        writer.sync()
        writer.append(recording.frames[10:])
        assert len(segments(log)) > 5
        assert read_changes(log) == recording.up_to(10)
        assert writer.durable == lsn_number(recording.up_to(10)[-1]["lsn"]) < writer.position


def test_torn_tail_is_removed_and_repeats_are_dropped(tmp_path, recording):
    log = tmp_path / "log"
    with Writer(log, segment_size="1kB") as writer:
        writer.append(recording.frames[:20])
        writer.sync()
        sizes = {segment: segment.stat().st_size for segment in segments(log)}
        writer.append(recording.frames[20:60])
    with open(segments(log)[-1], "ab") as segment:
        segment.write(recording.frames[60][:-3] + bytes(4096))
    assert read_changes(log) == recording.up_to(20)

    write_log(log)
    assert {segment: segment.stat().st_size for segment in segments(log)} == sizes
    assert read_changes(write_log(log, recording.frames)) == recording.changes
    assert "Repeats dropped" not in changelog("inspect", log).stdout


def test_notes_and_the_complete_position_last_only_once_synced(tmp_path):
    with Writer(tmp_path / "log") as writer:
        for generation in (b"one", b"two", b"\xc1pgclog\x1a"):
            writer.set_note(b"slot", generation)
            writer.set_note(b"gone", b"soon" if generation == b"one" else None)
            writer.sync(500)
        writer.sync(400)
        writer.set_note(b"slot", b"unsynced")
    with Writer(tmp_path / "log") as writer:
        assert (writer.note(b"slot"), writer.note(b"gone")) == (b"\xc1pgclog\x1a", None)
        assert (writer.durable, writer.position) == (500, 0)


def test_description_that_came_in_pieces_reaches_later_segments(db, tmp_path):
    db.sql("CREATE TABLE t (id int); ALTER TABLE t ADD v text DEFAULT repeat('abc', 1000)")
    slot = db.create_slot()
    for i in range(3):
        db.sql("INSERT INTO t VALUES (%s, 'x')", i)
    log = write_log(tmp_path / "log", slot.get("max-frame-size=1kB"), segment_size="1")
    assert [c["after"] for c in read_changes(segments(log)[2])] == [{"id": "2", "v": "x"}]


def test_second_writer_is_refused(log):
    with Writer(log), pytest.raises(WriterError, match="in use by another writer"):
        Writer(log)


def test_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(WriterError, match='neither a log nor empty: it holds "thesis.txt"'):
        Writer(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_another_database_is_refused(log, db, recording):
    slot = db.create_slot()
    db.sql("CREATE TABLE t AS SELECT 1")
    with pytest.raises(WriterError, match=f'not database "{db.name}"'):
        write_log(log, slot.get())
    assert read_changes(log) == recording.changes


def test_prepared_transaction_is_refused(db, tmp_path):
    db.sql("CREATE TABLE t (id int)")
    slot = db.create_slot(two_phase=True)
    db.psql("BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'p';")
    with pytest.raises(WriterError, match="streamed or prepared"):
        write_log(tmp_path / "log", slot.get())


def test_bad_frames_are_refused_and_end_the_writer(tmp_path, recording):
    start, first, second, *_ = recording.frames
    part = next(i for i, frame in enumerate(recording.frames) if len(frame) > 500)
    cases = [
        ([first], "no start frame"),
        ([b"BEGIN 7"], "not from pg_changelog"),
        ([b""], "not from pg_changelog"),
        ([start, first[:-1]], "checksum"),
        ([start, first + second], "exactly one frame"),
        ([start, first, first], "cannot append the transaction"),
        (recording.frames[:part] + recording.frames[part + 1 :], "is missing"),
    ]
    for number, (frames, complaint) in enumerate(cases):
        with Writer(tmp_path / str(number)) as writer:
            with pytest.raises(WriterError, match=complaint):
                writer.append(frames)
            with pytest.raises(WriterError, match=complaint):
                writer.sync()


@pytest.mark.parametrize(
    "option", [{"retain_age": "7"}, {"retain_age": "-1d"}, {"max_size": "big"}, {"colour": "red"}]
)
def test_bad_option_is_named(tmp_path, option):
    name = next(iter(option)).replace("_", "-")
    with Writer(tmp_path / "log") as writer, pytest.raises(WriterError, match=name):
        writer.set(**option)
