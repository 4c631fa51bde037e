"""The other tables go on while one is copied again."""

import signal

import pytest

from capture.harness import numbered_table


class Held:
    """A running capture that has copied `a` again, and whose copy of `b` waits for a lock."""

    def __init__(self, db, capture):
        self.db, self.capture = db, capture
        capture.once()
        self.before = len(capture.changes())
        capture.resnapshot("a", "b", "--no-wait")
        self.process = capture.paused_after(1)
        self.locker = db.connect().cursor()
        self.locker.execute("BEGIN; LOCK b")
        self.process.send(signal.SIGCONT)

    def insert_and_see(self, id):
        self.db.sql("INSERT INTO other VALUES (%s)", id)
        self.process.until(lambda: f"insert other {id}" in self.outline(), "the row is in the log")

    def release(self):
        self.locker.execute("COMMIT")
        self.process.until(lambda: not self.capture.work_files(), "the reload ends")
        self.capture.catch_up(self.process)

    def outline(self):
        return [
            f"{change['op']} {change['table']} {change.get('after', {}).get('id', '')}".strip()
            for change in self.capture.changes()[self.before :]
            if change["op"] != "ddl"
        ]


RELOAD = ["truncate a", "snapshot a 1", "truncate b", "snapshot b 1"]


@pytest.fixture(autouse=True)
def tables(db):
    db.sql("CREATE TABLE a (id int PRIMARY KEY) PARTITION BY LIST (id)")
    db.sql("CREATE TABLE leaf PARTITION OF a DEFAULT; INSERT INTO a VALUES (1)")
    numbered_table(db, "b", 1)
    numbered_table(db, "other", 0)


def test_they_pass_the_copy(db, capture):
    held = Held(db, capture)
    held.insert_and_see(1)
    held.insert_and_see(2)
    held.release()
    held.insert_and_see(3)
    assert held.outline() == ["insert other 1", "insert other 2", *RELOAD, "insert other 3"]
    held.process.kill()
    capture.once()
    capture.assert_matches("a", "b", "other")


@pytest.mark.parametrize("options", [[], ["-o", "tables=b, other"]], ids=["reloaded", "added"])
def test_a_write_to_a_copied_table_passes_too_and_is_repeated_in_the_reload(db, capture, options):
    capture.flags += options
    held = Held(db, capture)
    db.sql("INSERT INTO leaf VALUES (2)")
    held.insert_and_see(1)
    capture.catch_up(held.process)
    assert held.outline() == ["insert a 2", "insert other 1"]
    held.release()
    assert sorted(held.outline()[2:]) == sorted([*RELOAD, "snapshot a 2"])
    assert len({change["lsn"] for change in capture.changes()[-5:]}) == 1
    capture.assert_matches("a", "b", "other")


def test_a_kill_during_the_copy(db, capture):
    held = Held(db, capture)
    held.insert_and_see(1)
    held.process.kill()
    db.sql("INSERT INTO a VALUES (2)")
    held.locker.execute("COMMIT")
    capture.once()
    assert [table for table, _ in capture.reloads()][3:] == ["a", "b"]
    capture.assert_matches("a", "b", "other")


def test_a_table_that_took_the_name_is_not_overwritten(db, capture):
    held = Held(db, capture)
    db.sql("DROP TABLE a; CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (7)")
    held.insert_and_see(1)
    held.release()
    assert held.outline() == ["insert a 7", "insert other 1", *RELOAD[2:]]


def test_a_copy_does_not_enter_under_a_name_that_its_table_has_lost(db, capture):
    """The log has no description of `b` that the rename could be held against."""
    capture.once("--no-snapshot")
    capture.resnapshot("b", "--no-wait")
    process = capture.paused_after(1, "--no-snapshot")
    db.sql("ALTER TABLE b RENAME TO c")
    process.kill()
    capture.once("--no-snapshot")
    assert [table for table, _ in capture.reloads()] == ["c"]
