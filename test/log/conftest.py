"""One recorded stream, from which the tests make logs."""

from dataclasses import dataclass

import pytest

from log.writer import write_log
from support.programs import read_changes


@dataclass
class Recording:
    """The frames of one connection, and their changes as read from a plain file."""

    frames: list[bytes]
    changes: list[dict]

    def up_to(self, frame_count):
        return read_changes("-", stdin=b"".join(self.frames[:frame_count]))

    def after(self, lsn):
        last = max(i for i, change in enumerate(self.changes) if change["lsn"] == lsn)
        return self.changes[last + 1 :]


@pytest.fixture(scope="session")
def recording(server):
    """Small transactions on two tables, with DDL, a long transaction and a row in pieces."""
    db = server.create_database()
    try:
        db.sql("CREATE TABLE a (id int PRIMARY KEY, v text); CREATE TABLE b (id int PRIMARY KEY)")
        slot = db.create_slot()
        for i in range(60):
            db.sql("INSERT INTO a VALUES (%s, md5(%s::text))", i, i)
            if i % 7 == 0:
                db.sql("INSERT INTO b VALUES (%s), (%s)", i, -1 - i)
            if i == 20:
                db.sql("INSERT INTO a SELECT i, md5(i::text) FROM generate_series(100, 399) i")
            if i == 30:
                db.sql("ALTER TABLE a ADD w int DEFAULT 5")
                db.sql(
                    "INSERT INTO a SELECT -1, string_agg(md5(i::text), '') "
                    "FROM generate_series(1, 200) i"
                )
        frames = slot.get("max-frame-size=1kB")
    finally:
        server.drop_database(db)
    changes = read_changes("-", stdin=b"".join(frames))
    assert len(changes) == 60 + 18 + 300 + 1
    return Recording(frames, changes)


@pytest.fixture
def log(recording, tmp_path):
    """The whole recording, in segments of about 1 kB."""
    return write_log(tmp_path / "log", recording.frames, segment_size="1kB")
