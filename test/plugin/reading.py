"""Ways to read a slot without moving it, and short forms of what comes out."""

import tempfile
from pathlib import Path

import psycopg2
import pytest

from format.stranger.envelope import Kind, frames
from support.programs import read_changes

TINY_FRAMES = "max-frame-size=1kB"


def large_text(seed="x"):
    """SQL for 9600 characters that do not compress, and so are stored out of line."""
    return f"(SELECT string_agg(md5('{seed}' || g), '') FROM generate_series(1, 300) g)"


def receive(slot, *options):
    """What pg_recvlogical writes for a copy of the slot."""
    copy = slot.copy(f"{slot.name}_copy")
    try:
        with tempfile.TemporaryDirectory() as folder:
            return copy.receive(Path(folder) / "changes.bin", *options).read_bytes()
    finally:
        copy.drop()


def decode(data, *flags):
    return read_changes("-", *flags, stdin=data)


def read(slot, *options):
    return decode(receive(slot, *options))


def kinds(data):
    return [Kind(frame.kind) for frame in frames(data)]


def refusal(slot, *options):
    """The diagnostics of the error that these options lead to."""
    with pytest.raises(psycopg2.Error) as caught:
        slot.peek(*options)
    return caught.value.diag


def stream_early(db):
    """Makes a few hundred rows a large transaction."""
    db.sql(f"ALTER DATABASE {db.name} SET logical_decoding_work_mem = '64kB'")
    db.sql("SET logical_decoding_work_mem = '64kB'")


def column(changes, name):
    """One column of the new rows."""
    return [change["after"][name] for change in changes if "after" in change]


def ids(changes):
    return [int(value) for value in column(changes, "id")]


def outline(changes):
    """Each change as words, such as `insert t 1`, `truncate p/p1 rewrite` or `message prefix`."""
    lines = []
    for change in changes:
        table = change.get("table")
        if "partition" in change:
            table += "/" + change["partition"]["table"]
        row = change.get("after") or change.get("before") or {}
        words = [change["op"], table, row.get("id"), change.get("reason"), change.get("prefix")]
        lines.append(" ".join(word for word in words if word))
    return lines


def without(changes, *fields):
    return [{k: v for k, v in change.items() if k not in fields} for change in changes]
