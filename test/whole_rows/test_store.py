"""The kept rows agree with the log, or they are not used."""

import itertools
import json
import shutil

import pytest

from capture.test_faults import Faults
from repair.harness import command, status
from support.programs import changelog


def store_files(twins):
    return sorted(twins.capture.log.glob("capture/whole.*"))


def settle(twins):
    """Moves the rows from the journal to the database, which follows every truncate."""
    twins.sql("CREATE TABLE u (id int PRIMARY KEY); FULLY(u); INSERT INTO u VALUES (1)")
    twins.capture.once()
    twins.sql("TRUNCATE u")
    twins.capture.once()


def remove(path):
    path.unlink()


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-3000] if path.stat().st_size > 9000 else b"")


def change_a_value(path):
    assert b"note 1" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"note 1", b"nope 1"))


def overwrite(path):
    path.write_bytes(b"\xa5" * path.stat().st_size)


@pytest.mark.parametrize("name", ["whole.rows1", "whole.recent1"])
@pytest.mark.parametrize("harm", [remove, cut_short, change_a_value, overwrite])
def test_a_damaged_store_is_rebuilt(twins, name, harm):
    twins.begin()
    settle(twins)
    twins.sql("UPDATE t SET n = 1 WHERE id BETWEEN 15 AND 16")
    twins.capture.once()
    harm(twins.capture.log / "capture" / name)
    twins.sql("UPDATE t SET n = 2")
    assert "reloading kept.t" in twins.capture.once()
    # The rows that are read before the damage is met are whole, and must be right.
    pairs = zip(twins.changes("kept")[3:], twins.changes("twin")[3:], strict=True)
    lacking = [kept for kept, twin in pairs if kept != twin]
    assert {(c["exact"], *c["before"]) for c in lacking} == {(False, "id")}
    assert twins.reloads() == 2
    twins.sql("UPDATE t SET n = 3")
    assert len(twins.assert_equal(skipping=23)) == 20


def test_a_store_from_another_time_is_not_used(twins, tmp_path):
    twins.begin()
    for path in store_files(twins):
        shutil.copy(path, tmp_path)
    twins.sql("UPDATE t SET n = 1")
    twins.capture.once()
    for path in tmp_path.glob("whole.*"):
        shutil.copy(path, twins.capture.log / "capture")
    assert "not at the log's position" in twins.capture.once()
    twins.sql("UPDATE t SET n = 2")
    twins.assert_equal()


@pytest.mark.parametrize("window", ["0", "64kB"])
def test_each_write_to_the_disk_may_fail(twins, injector, tmp_path, window):
    twins.capture.flags += ["--catch-up-window", window, "-o", "watch-columns=t(n)"]
    twins.begin(rows=3)
    twins.sql("CREATE TABLE u (id int PRIMARY KEY); FULLY(u)")
    faults = Faults(injector, tmp_path, full=False)
    # SQLite ignores a failed sync of its folder, and of its empty journal when it closes.
    faults.env["FAULT_FILES"] = "1"
    for call in itertools.count(1):
        twins.sql(f"UPDATE t SET n = {call}; TRUNCATE u; INSERT INTO u VALUES (1)")
        twins.sql(f"UPDATE t SET note = {call}")
        if not faults.run(call, twins.capture.argv("--once"), twins.db.env):
            break
        twins.capture.once()
    assert call > 8
    twins.assert_equal()
    assert twins.reloads() == 1


def test_a_transaction_that_is_cut_off_leaves_no_trace(twins):
    twins.capture.flags += ["--catch-up-window", "0", "-o", "max-frame-size=1kB"]
    twins.begin(rows=20000)
    journal = twins.capture.log / "capture" / "whole.recent1"
    size = journal.stat().st_size
    running = twins.capture.follow()
    twins.sql("UPDATE t SET n = n + 1; UPDATE t SET n = n + 1, note = md5(note)")
    running.until(lambda: journal.stat().st_size > size + 100000, "it is in the transaction")
    twins.db.sql("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots")
    twins.capture.catch_up(running)
    running.stop()
    twins.assert_equal()
    assert twins.reloads() == 1


def test_it_can_be_turned_on_and_off(twins):
    flags, twins.capture.flags = twins.capture.flags, []
    twins.begin()
    twins.capture.once(*flags, "--repair", "off")
    assert status(twins.capture) == (1, {"kept.t": "altered"})
    twins.capture.once(*flags)
    twins.sql("UPDATE t SET n = 1")
    twins.capture.once(*flags)
    report = json.loads(command(twins.capture, "status", "--format", "json").stdout)
    assert report["log"]["whole_rows_bytes"] == sum(p.stat().st_size for p in store_files(twins))
    assert "whole rows" in command(twins.capture, "status").stdout
    assert "no longer given" in twins.capture.once()
    assert store_files(twins) == []
    assert len(twins.assert_equal()) == 20
    twins.sql("DELETE FROM t WHERE id = 20")
    twins.capture.once()
    assert twins.changes("kept")[-1]["before"] == {"id": "20"}
    assert twins.reloads() == 2


def test_a_table_can_give_up_full(twins):
    twins.db.sql(
        "CREATE TABLE kept.u (id int PRIMARY KEY, n int); INSERT INTO kept.u VALUES (1, 1)"
    )
    twins.db.sql("ALTER TABLE kept.u REPLICA IDENTITY FULL")
    for statement in "ALTER TABLE kept.u REPLICA IDENTITY DEFAULT", "DELETE FROM kept.u":
        twins.capture.once()
        twins.db.sql(statement)
    twins.capture.once()
    assert twins.changes("kept")[-1]["before"] == {"id": "1", "n": "1"}


def test_an_index_as_the_identity(twins):
    twins.db.sql(
        "CREATE TABLE kept.u (a text NOT NULL UNIQUE, n int); INSERT INTO kept.u VALUES ('x', 1);"
        "ALTER TABLE kept.u REPLICA IDENTITY USING INDEX u_a_key"
    )
    twins.capture.once()
    twins.db.sql("UPDATE kept.u SET a = 'y'; DELETE FROM kept.u")
    twins.capture.once()
    assert [c["before"] for c in twins.changes("kept")] == [{"a": a, "n": "1"} for a in "xy"]


def test_excluded_columns_never_reach_it(new_twins):
    twins = new_twins("-o", "exclude-columns=t(note)").begin()
    twins.sql("UPDATE t SET n = 1, note = 'note again'")
    twins.assert_equal()
    assert not any(b"note " in path.read_bytes() for path in store_files(twins))


def test_newly_excluded_columns_leave_it(twins):
    twins.begin()
    assert any(b"note " in path.read_bytes() for path in store_files(twins))
    twins.capture.once("-o", "exclude-columns=t(note)", "--change-options")
    assert not any(b"note " in path.read_bytes() for path in store_files(twins))


def test_a_readers_watch_columns_can_skip(twins):
    twins.begin()
    twins.sql("UPDATE t SET note = NULL; UPDATE t SET n = 1 WHERE id = 1")
    twins.capture.once()
    words = ["--format", "jsonl", "--tables", "kept.t", "--watch-columns", "t(n)"]
    assert changelog("cat", twins.capture.log, *words).stdout.count('"op":"update"') == 1


def test_mistakes_in_the_list(db, capture):
    db.sql("CREATE TABLE orders (id int PRIMARY KEY)")
    assert "nothing is named" in capture.once("--whole-rows", "", status=2)
    assert "--whole-rows" in capture.once("--whole-rows", '"orders', status=2)
    assert "commas" in capture.once("--whole-rows", "a", "--whole-rows", "b", status=2)
    assert "the nearest is public.orders" in capture.once("--whole-rows", "ordres")
