"""Bad usage, bad input, pipes and failing output."""

import os
import select
import subprocess

import pytest

from support.programs import CHANGELOG, PATIENCE, changelog, read_changes

COMMANDS = pytest.mark.parametrize("command", ["cat", "inspect"])


def frames_of(file):
    """Splits at the envelopes' lengths; each frame keeps the newline that follows it."""
    data, frames = file.read_bytes(), []
    while data:
        width = 1 << (data[0] - 0xC7)
        size = 3 + width + int.from_bytes(data[1 : 1 + width], "big")
        frames.append(data[:size])
        data = data[size:]
    return frames


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def test_help_and_version():
    assert "inspect" in changelog("--help").stdout
    assert "--since" in changelog("cat", "x", "--help").stdout
    assert changelog("help", "inspect").stdout == changelog("inspect", "-?").stdout
    assert changelog("--version").stdout.startswith("changelog (pg_changelog) ")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "no command"),
        ("dog", 'unknown command "dog"'),
        ("cat", "no source"),
        ("cat - -", "only once"),
        ("cat - --frobnicate=1", 'unknown option "--frobnicate"'),
        ("cat - --text -xy", 'unknown option "-x"'),
        ("cat - --exclude=a", "several options"),
        ("cat - --text=1", "takes no value"),
        ("cat - --format", "needs a value"),
        ("cat - --format=xml", "table, jsonl, csv or sql"),
        ("cat - --color=red", "auto, always or never"),
        ("cat - --raw", "only to --format csv"),
        ("cat - --with-triggers", "only to --format sql"),
        ("cat - --uncommitted -F sql", "cannot withdraw"),
        ("cat - --uncommitted --since=now", "no position"),
        ("cat - --since=0/200 --until=0/100", "later than"),
        ('cat - --tables="open', "tables"),
        ("inspect - --text", "unknown option"),
    ],
)
def test_bad_usage(words, cause):
    done = changelog(*words.split(), status=2)
    assert done.stderr.startswith("changelog: error: ") and cause in done.stderr
    assert done.stdout == ""


@COMMANDS
def test_unreadable_source_fails_before_any_output(command, shop, tmp_path):
    done = changelog(command, shop, tmp_path / "no\033[2J", status=1)
    assert r'no\x1b[2J": No such file' in done.stderr
    assert done.stdout == ""


def test_empty_input_is_no_changes():
    done = changelog("cat", "-")
    assert (done.stdout, done.stderr) == ("", "")
    assert changelog("cat", "-", "-F", "csv").stdout.count("\n") == 1
    assert changelog("inspect", "-").stdout.split()[-2:] == ["Changes:", "0"]


def test_several_sources_are_one_stream(shop, tmp_path):
    frames = frames_of(shop)
    (tmp_path / "first").write_bytes(b"".join(frames[:2]))
    assert read_changes(tmp_path / "first", "-", stdin=b"".join(frames[2:])) == read_changes(shop)
    assert read_changes(shop, shop) == read_changes(shop)


@COMMANDS
def test_cut_off_end_is_a_note(command, shop):
    done = changelog(command, "-", stdin=shop.read_bytes()[:-5])
    assert done.stderr.startswith("changelog: note: the input is cut off")
    assert "update" in done.stdout and "delete" not in done.stdout


@COMMANDS
def test_damage_gives_its_offset_after_the_good_changes(command, shop):
    data = bytearray(shop.read_bytes())
    data[-4] ^= 1
    done = changelog(command, "-", stdin=bytes(data), status=1)
    assert "checksum" in done.stderr
    assert str(len(data) - len(frames_of(shop)[-1])) in done.stderr
    assert "update" in done.stdout and "delete" not in done.stdout


@COMMANDS
def test_input_that_begins_mid_stream(command, shop):
    done = changelog(command, "-", stdin=b"".join(frames_of(shop)[2:]), status=1)
    assert "mid-stream" in done.stderr and "hint:" in done.stderr


@COMMANDS
def test_newer_format(command, shop):
    data = bytearray(shop.read_bytes())
    data[6] = 2
    data[8:10] = (crc32c(data[:8]) & 0xFFFF).to_bytes(2, "big")
    assert "version 2" in changelog(command, "-", stdin=bytes(data), status=1).stderr


@COMMANDS
def test_output_of_another_plugin(command, db, tmp_path):
    slot = db.create_slot("test_decoding")
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    done = changelog(command, slot.receive(tmp_path / "other.txt"), status=1)
    assert "other.txt" in done.stderr and "pg_changelog" in done.stderr


@pytest.mark.parametrize("blocking", [True, False])
def test_a_pipe_shows_each_transaction_at_once_and_stops_at_the_bound(shop, blocking):
    frames = frames_of(shop)
    reading, writing = os.pipe()
    os.set_blocking(reading, blocking)
    argv = [CHANGELOG, "cat", "-", "--until", read_changes(shop)[2]["lsn"]]
    with (
        subprocess.Popen(argv, stdin=reading, stdout=subprocess.PIPE, bufsize=0) as cat,
        open(writing, "wb", buffering=0) as pipe,
    ):
        os.close(reading)
        pipe.write(frames[0] + frames[1])
        assert select.select([cat.stdout], [], [], PATIENCE)[0]
        assert b"paid" in cat.stdout.read(4096)
        pipe.write(frames[2])
        assert cat.wait(PATIENCE) == 0
        assert b"Ada" in cat.stdout.read(4096)


def test_full_disk_is_an_error(shop):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([CHANGELOG, "cat", shop], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert b"could not write to standard output: No space left" in done.stderr


def test_a_consumer_that_has_left_is_no_error(shop):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([CHANGELOG, "cat", shop], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")
