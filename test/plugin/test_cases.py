"""Every script of test/cases, value by value against test_decoding."""

import pytest

from format.stranger.lines import json_lines
from plugin.promises import PROMISES
from plugin.reading import TINY_FRAMES, decode, read, receive, stream_early
from plugin.reference import assert_agrees, expected_changes
from support.programs import ROOT

SCRIPTS = {path.stem: path for path in sorted((ROOT / "test" / "cases").glob("*.sql"))}
ENCODINGS = {"encoding-latin1": "LATIN1", "encoding-sql-ascii": "SQL_ASCII"}


@pytest.mark.parametrize("name", SCRIPTS)
def test_case(create_database, name):
    db = create_database(ENCODINGS.get(name, "UTF8"))
    reference, slot = db.create_slot("test_decoding"), db.create_slot()
    script = SCRIPTS[name].read_text()
    if db.server.major < 15:
        # This version has no MERGE, and neither reads nor prints 2^31 hours.
        script = script.partition("\nMERGE INTO")[0]
        script = script.replace("2562047788 hours", "2147483647 hours")
    db.psql(script)

    expected = expected_changes(reference)
    if name == "materialized-view":
        expected = [change for change in expected if change.table != ("public", "mv")]
    assert expected
    data = receive(slot)
    changes = decode(data)
    assert_agrees(changes, expected)
    if name in PROMISES:
        PROMISES[name](changes, slot)

    assert json_lines(data) == changes
    assert read(slot, TINY_FRAMES, "compression=none") == changes
    stream_early(db)
    assert read(slot, "streaming=on") == changes


def test_every_promise_has_its_script():
    assert PROMISES.keys() <= SCRIPTS.keys()
