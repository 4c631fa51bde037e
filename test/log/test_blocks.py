"""A log with blocks gives every reader exactly what the frames themselves give."""

import json
import random
import shutil

import pyarrow as pa
import pytest
from pg_changelog import Exporter, Reader

from format.stranger.envelope import Kind, frames
from format.stranger.lines import json_lines
from log.conftest import Recording
from log.writer import Writer, WriterError, segments, write_log
from support.programs import ROOT, changelog, read_changes

WIDE = ", ".join(f"c{i} int" for i in range(70))
TABLES = f"""
    CREATE EXTENSION pg_changelog;
    CREATE TABLE keyed (id int PRIMARY KEY, n numeric, f float8, s text, at timestamptz, doc text);
    ALTER TABLE keyed ALTER doc SET STORAGE EXTERNAL;
    CREATE TABLE whole (id int PRIMARY KEY, n numeric, f real, s text, at interval, tags int[]);
    CREATE TABLE wide (id int PRIMARY KEY, {WIDE});
    ALTER TABLE whole REPLICA IDENTITY FULL; ALTER TABLE wide REPLICA IDENTITY FULL;
    CREATE TABLE loose (id int, u uuid) PARTITION BY HASH (id);
    CREATE TABLE loose0 PARTITION OF loose FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE loose1 PARTITION OF loose FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    INSERT INTO keyed (id, doc) SELECT g, repeat('d', 3000) FROM generate_series(0, 9) AS g;
    INSERT INTO wide (id) SELECT generate_series(0, 29);
    SELECT pg_replication_origin_create(current_database());
"""
VALUES = {
    "n": ["NULL", "'NaN'", "1.50", "-7", "1e30"],
    "f": ["NULL", "'-0'", "'NaN'", "2.5", "pi()"],
    "s": ["NULL", "''", "'é'", "md5(id::text)"],
    "at": ["NULL", "'01:02:03'::interval", "'1 mon'::interval"],
}


def statement(rng):
    table, id = rng.choice(["keyed", "whole"]), rng.randrange(30)
    column = rng.choice(list(VALUES))
    value = rng.choice(VALUES[column])
    if (table, column) == ("keyed", "at"):
        value = f"now() + {value}::interval"
    common = [
        f"INSERT INTO {table} (id) SELECT generate_series({id}, {id + 2}) ON CONFLICT DO NOTHING",
        f"UPDATE {table} SET {column} = {value} WHERE id % 9 = {id % 9}",
        f"UPDATE {table} SET {column} = {value} WHERE id = {id}",
        f"UPDATE {table} SET id = {rng.randrange(100, 10**9)} WHERE id = {id}",
        f"DELETE FROM {table} WHERE id = {id} OR id > 99",
        f"UPDATE wide SET c{rng.randrange(70)} = {id} WHERE id = {id}",
        f"INSERT INTO loose VALUES ({id}, md5('{id}')::uuid)",
        f"SELECT pg_logical_emit_message(true, 'p', 'm{id}')",
        f"""SELECT pg_changelog_set_context('{{"user": {id}}}')""",
    ]
    rare = [
        "TRUNCATE loose",
        "INSERT INTO loose SELECT generate_series(1, 700)",
        "SELECT pg_logical_emit_message(false, 'p', '')",
        f"ALTER TABLE whole ADD x{rng.randrange(10**9)} int DEFAULT 1",
    ]
    return rng.choice(rare if rng.random() < 0.01 else common)


@pytest.fixture(scope="module", params=[(1, "full"), (2, "changed")], ids=str)
def small(request, server):
    seed, image = request.param
    rng, db = random.Random(seed), server.create_database()
    try:
        db.sql(TABLES)
        slot = db.create_slot()
        for i in range(700):
            if i == 600:
                db.sql("SELECT pg_replication_origin_session_setup(current_database())")
            db.sql(";".join(statement(rng) for _ in range(rng.randint(1, 5))))
        sent = slot.get(f"row-image={image}")
    finally:
        server.drop_database(db)
    return Recording(sent, read_changes("-", stdin=b"".join(sent)))


@pytest.fixture
def plain(small, tmp_path):
    return write_log(tmp_path / "plain", small.frames)


@pytest.fixture
def packed(small, tmp_path):
    return write_log(tmp_path / "packed", small.frames, pack="on", segment_size="20kB")


def blocks(*files):
    return [f for file in files for f in frames(file.read_bytes()) if f.kind == Kind.BLOCK]


def size(log):
    return sum(segment.stat().st_size for segment in segments(log))


def write_live(writer, sent):
    for at in range(0, len(sent), 5):
        writer.append(sent[at : at + 5])
        writer.sync()


def test_most_transactions_are_packed_and_both_decoders_agree(small, plain, packed):
    assert sum(block.head[0] for block in blocks(*segments(packed))) > 500
    assert len(segments(packed)) > 1 and size(packed) < 0.7 * size(plain)
    assert read_changes(packed) == read_changes(*segments(packed)) == small.changes
    assert json_lines(b"".join(each.read_bytes() for each in segments(packed))) == small.changes


@pytest.mark.parametrize(
    "flags",
    [
        ["--format", "sql"],
        ["--format", "jsonl", "--tables", "whole, loose1", "--no-messages"],
        ["--format", "jsonl", "--exclude-columns", "whole(f), wide(c3), keyed(n)"],
        ["--format", "jsonl", "--watch-columns", "whole(s), wide(c65)"],
    ],
    ids=" ".join,
)
def test_formats_and_filters(plain, packed, flags):
    expected = changelog("cat", plain, *flags, status=None)
    found = changelog("cat", packed, *flags, status=None)
    assert found.stdout == expected.stdout and found.stdout.count("\n") > 100


def test_batches_hold_the_same_rows(plain, packed):
    def counts(log):
        lines = changelog("inspect", log).stdout.splitlines()
        return sorted(line.partition("%")[2] or line for line in lines if "hanges: " in line)

    assert counts(packed) == counts(plain) and len(counts(plain)) > 4


def test_reading_begins_and_ends_inside_a_block(small, plain, packed):
    for change in random.Random(3).sample([c for c in small.changes if c["time"]], 12):
        assert read_changes(packed, "--since", change["lsn"]) == small.after(change["lsn"])
        for flags in ["--since", change["time"]], ["--until", change["lsn"]]:
            assert read_changes(packed, *flags) == read_changes(plain, *flags)


def test_a_subscriber_stops_inside_a_block(small, packed):
    seen = []
    for _ in range(30):
        with Reader(packed, subscriber="s") as reader:
            first = next(reader)
            reader.acknowledge(first.lsn)
        seen.append(first.lsn)
    with Reader(packed) as reader:
        assert seen == list(dict.fromkeys(change.lsn for change in reader))[:30]
    assert "0 bytes" not in changelog("subscribers", packed).stdout


@pytest.mark.parametrize("max_bytes", [1 << 24, 20_000])
def test_arrow(plain, packed, max_bytes):
    def rows(log):
        tables = {}
        with Reader(log) as reader:
            exporter, batches = Exporter(reader), []
            while not (chunk := exporter.read(max_bytes)).caught_up:
                batches += chunk.batches
            for each in batches + chunk.batches:
                found = pa.record_batch(each)
                found.validate(full=True)
                lsns = found["_commit_version"].to_pylist()
                assert (each.lsn, each.last_lsn) == (lsns[0], lsns[-1])
                tables.setdefault(each.table.name, []).extend(map(repr, found.to_pylist()))
        return tables

    assert rows(packed) == rows(plain)


def test_what_was_not_synced_is_sent_again_and_repeats_are_dropped(small, tmp_path):
    log = tmp_path / "log"
    with Writer(log, pack="on") as writer:
        writer.append(small.frames[:400])
        writer.sync()
        writer.append(small.frames[400:500])
        assert writer.position > writer.durable
    assert read_changes(log) == small.up_to(400)
    assert read_changes(write_log(log, small.frames, pack="on")) == small.changes


def test_a_block_is_not_appended_to_another_log(packed, tmp_path):
    data, [block, *_] = segments(packed)[0].read_bytes(), blocks(segments(packed)[0])
    end = min(f.offset for f in frames(data) if f.offset > block.offset)
    with pytest.raises(WriterError, match="block of another log"):
        write_log(tmp_path / "other", [data[block.offset : end]])


def test_a_live_segment_is_packed_when_it_has_ended(small, tmp_path):
    log = tmp_path / "log"
    with Writer(log, pack="on", segment_size="30kB") as writer:
        write_live(writer, small.frames[:50])
        with Reader(log, follow=True) as inside, Reader(log) as unstarted:
            seen = [next(inside)]
            write_live(writer, small.frames[50:])
            assert sum(block.head[0] for block in blocks(*segments(log))) < 50
            before, times = size(log), [each.stat().st_mtime_ns for each in segments(log)]
            while writer.pack():
                assert read_changes(log) == small.changes
            assert all(map(blocks, segments(log)[:-1])) and size(log) < 0.8 * before
            assert [each.stat().st_mtime_ns for each in segments(log)] == times
            assert len([*seen, *inside]) == len(list(unstarted)) == len(small.changes)
    for change in small.changes[100::400]:
        assert read_changes(log, "--since", change["lsn"]) == small.after(change["lsn"])
    assert sorted(path.name for path in log.glob("*.new")) == []


def test_packing_that_is_cut_off_or_overtaken_loses_nothing(small, tmp_path):
    log, killed = tmp_path / "log", tmp_path / "killed"
    with Writer(log, pack="on", segment_size="70kB") as writer:
        write_live(writer, small.frames)
        assert writer.pack() and (log / "packing.new").exists()
        shutil.copytree(log, killed)
        writer.set(max_size="1kB")
        writer.trim()
        kept = segments(log)
        while writer.pack():
            pass
        assert segments(log) == kept and not (log / "packing.new").exists()
    assert read_changes(killed) == read_changes(write_log(killed)) == small.changes
    assert not (killed / "packing.new").exists()


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_missing_frame_is_noticed_before_and_after_packing(small, tmp_path, is_packed):
    log = tmp_path / "log"
    with Writer(log, pack="on", segment_size="30kB") as writer:
        write_live(writer, small.frames)
        while is_packed and writer.pack():
            pass
        data = segments(log)[0].read_bytes()
        stored = list(frames(data))
        at = max(i for i, f in enumerate(stored[:-2]) if f.kind in (Kind.COMMIT, Kind.BLOCK))
        segments(log)[0].write_bytes(data[: stored[at].offset] + data[stored[at + 1].offset :])
        if not is_packed:
            with pytest.raises(WriterError):
                while writer.pack():
                    pass
    assert changelog("cat", log, status=1).stderr


def test_the_golden_log_with_every_kind_of_segment(tmp_path):
    golden = ROOT / "formats/golden"
    log = shutil.copytree(golden / "packed-log", tmp_path / "log")
    expected = (golden / "answers/packed-log.jsonl").read_text().splitlines()
    assert read_changes(log) == list(map(json.loads, expected))
    assert [bool(blocks(each)) for each in segments(log)] == [False, True, True]


def test_a_backup_whose_durable_end_is_older_than_a_packed_copy_is_left_alone(small, tmp_path):
    log = tmp_path / "log"
    with Writer(log, pack="on", segment_size="30kB") as writer:
        write_live(writer, small.frames[:10])
        durable = (log / "durable").read_bytes()
        write_live(writer, small.frames[10:])
        while writer.pack():
            pass
    (log / "durable").write_bytes(durable)
    with pytest.raises(WriterError, match="older than its segments"):
        Writer(log)
    assert "older than its segments" in changelog("cat", log, status=1).stderr
    assert read_changes(*segments(log)) == small.changes
