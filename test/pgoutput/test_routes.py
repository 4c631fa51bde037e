"""The log from pgoutput holds what the log from the plugin holds."""

import pytest

from plugin.test_cases import ENCODINGS, SCRIPTS
from plugin.test_values import RANDOM_VALUES
from support.programs import read_changes

ONLY_THE_STREAM = ["--no-snapshot", "--repair", "off"]
# Each has the settings and the encoding from another place.
WAYS = {"stream": ["--catch-up-window", "0"], "backlog": ["--catch-up-window", "64kB"]}


def changes(capture, *without):
    found = read_changes(capture.log)
    return [{key: value for key, value in each.items() if key not in without} for each in found]


def assert_same(got, wanted):
    for one, other in zip(got, wanted, strict=False):
        assert {k: v for k, v in one.items() if other.get(k) != v} == {
            k: v for k, v in other.items() if one.get(k) != v
        }, other
    assert len(got) == len(wanted)


@pytest.fixture
def compare(new_capture, new_hosted):
    """compare(db, work, *flags) holds the streams against each other, and then the snapshots."""

    def run(db, work, *flags, publications="everything", without=()):
        def pair(*ways):
            stock = [new_hosted(db, *flags, *way, publications=publications) for way in ways]
            options = ["-o", f"publications={publications}", "-o", "rewrites=off"]
            return new_capture(db, *flags, *options, *ways[0]), stock

        plugin, stock = pair(*(ONLY_THE_STREAM + way for way in WAYS.values()))
        for capture in (plugin, *stock):
            capture.once()
        db.psql("\\set ON_ERROR_STOP off\n" + work)
        for capture in (plugin, *stock):
            capture.once()
        streamed = changes(plugin, *without)
        for capture in stock:
            assert_same(changes(capture, *without), streamed)

        plugin, [stock] = pair([])
        for capture in (plugin, stock):
            capture.once()
        assert_same(changes(stock, "lsn", "time"), changes(plugin, "lsn", "time"))
        return streamed

    return run


@pytest.mark.parametrize("name", sorted(SCRIPTS.keys() - {"many-tables"}))
def test_case(create_database, compare, name):
    db = create_database(ENCODINGS.get(name, "UTF8"))
    assert compare(db, SCRIPTS[name].read_text())


def test_random_values(db, compare):
    columns = ", ".join(f"c{index} {name}" for index, name in enumerate(RANDOM_VALUES))
    values = ", ".join(RANDOM_VALUES.values())
    work = f"CREATE TABLE t ({columns}); SELECT setseed(0.5); INSERT INTO t SELECT {values} FROM generate_series(1, 3000) g"
    assert len(compare(db, work)) == 3000
