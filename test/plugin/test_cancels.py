"""The SQL functions are cancelled, and fail, hundreds of times in one backend."""

import random
from pathlib import Path

import psycopg2
import pytest

from plugin.reading import stream_early
from support.programs import wait_until

CALLS = {
    "plugin": "SELECT count(*) FROM pg_logical_slot_peek_binary_changes('{slot}', NULL, NULL, {})",
    "peek": "SELECT count(*) FROM pg_changelog_peek('{slot}', {})",
    "snapshot": "SELECT count(*) FROM (SELECT pg_changelog_snapshot('t', true, 0, 99999, {})) s",
    "tables": "SELECT count(*) FROM pg_changelog_snapshot_tables({}), generate_series(1, 60000)",
}
SOUND = ["'streaming', 'on'", "'max-frame-size', '1kB'"]
UNSOUND = ["'exclude-columns', 't(missing)'", "'publications', 'missing'", "'compression', 'zip'"]
SETTINGS = "SELECT name, setting FROM pg_settings WHERE source NOT IN ('default', 'override')"


def resources(db):
    """The backend's memory in contexts and from malloc, and its open files."""
    process = Path(f"/proc/{db.value('SELECT pg_backend_pid()')}")
    private = int(process.joinpath("status").read_text().split("RssAnon:")[1].split()[0]) * 1024
    contexts = db.value("SELECT sum(total_bytes)::bigint FROM pg_backend_memory_contexts")
    files = db.value("SELECT count(*) FROM pg_ls_dir('/proc/self/fd')")
    return contexts, private, files


def interrupt(db, call, slot, chance):
    """Returns the SQLSTATE with which the call ended, inside a savepoint or not."""
    options = chance.choice(SOUND if chance.random() < 0.7 else UNSOUND)
    nested = chance.random() < 0.5
    try:
        db.sql("BEGIN; SAVEPOINT s" if nested else "BEGIN")
        db.sql(f"SET LOCAL statement_timeout = {chance.randint(1, 8)}")
        db.sql(call.format(options, slot=slot.name))
        state = None
    except psycopg2.Error as error:
        state = error.pgcode
    # A timeout that came just too late for its own statement can hit the next.
    for _ in range(2):
        try:
            db.sql("ROLLBACK TO s; COMMIT" if nested else "ROLLBACK")
            break
        except psycopg2.errors.QueryCanceled:
            continue
    return state


@pytest.mark.parametrize("function", CALLS)
def test_no_leak_no_crash_and_no_changed_setting(db, function):
    db.sql("CREATE EXTENSION pg_changelog; CREATE TABLE t (id int, a timestamptz[], m money)")
    stream_early(db)
    db.sql("SET DateStyle = German; SET TimeZone = 'Asia/Tokyo'; SET search_path = public")
    slot = db.create_slot()
    db.sql("INSERT INTO t SELECT g, '{epoch}', g FROM generate_series(1, 20000) g")
    call, chance = CALLS[function], random.Random(8)
    whole = call.format(SOUND[0], slot=slot.name)
    before = (db.value("SELECT pg_backend_pid()"), db.sql(SETTINGS), db.value(whole))

    states = [interrupt(db, call, slot, chance) for _ in range(100)]
    contexts, private, files = resources(db)
    states += [interrupt(db, call, slot, chance) for _ in range(300)]

    # On a fast machine, more calls end before their timeout.
    def has_been_cancelled_often():
        states.append(interrupt(db, call, slot, chance))
        return states.count("57014") > 50

    wait_until(has_been_cancelled_often)
    later = resources(db)

    assert set(states) <= {None, "57014", "22023", "42703", "42704"}
    assert (db.value("SELECT pg_backend_pid()"), db.sql(SETTINGS), db.value(whole)) == before
    assert not db.sql("SELECT name FROM pg_backend_memory_contexts WHERE name ~ '^pg_changelog'")
    assert later[0] < contexts + 100_000
    assert later[1] < private + 3_000_000
    assert later[2] < files + 20
