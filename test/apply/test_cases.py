"""The plugin's cases, the repair stories and the shared cases all end with an equal target."""

import re

import pytest

from apply.harness import Copy
from plugin.test_cases import ENCODINGS, SCRIPTS
from plugin.test_values import RANDOM_VALUES
from repair.test_stories import STORIES
from state.shared import CASES, play, read_rows, table_names
from support.programs import CHANGELOG, run


@pytest.mark.parametrize("name", sorted(SCRIPTS.keys() - {"many-tables"}))
def test_case(create_database, new_capture, name):
    source, target = (create_database(ENCODINGS.get(name, "UTF8")) for _ in range(2))
    copy = Copy(new_capture(source), target)
    copy.capture.once()
    source.psql(SCRIPTS[name])
    assert "warning" not in copy.sync()
    copy.assert_equal()


@pytest.mark.parametrize("story", STORIES, ids=lambda path: path.stem)
def test_story(db, copy, story):
    text = story.read_text()
    copy.capture.flags += " ".join(re.findall(r"^-- @capture (.*)$", text, re.M)).split()
    for part in re.split(r"^-- @sync$", text, flags=re.M):
        db.psql(part)
        assert "warning" not in copy.sync()
    copy.verify()
    if not copy.capture.flags:
        copy.assert_equal()


@pytest.mark.parametrize("case", CASES)
def test_shared_case(db, target, tmp_path, case):
    def read(name):
        return read_rows(target, name) if name in table_names(target) else []

    for check in play(case, db, tmp_path / "log", repaired=True):
        argv = [CHANGELOG, "apply", "--log", tmp_path / "log", "-d", target.dsn, "--once"]
        run(*argv)
        check.assert_copy(read)


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL", "NOTHING"])
def test_random_values(db, copy, identity):
    """They go by COPY, as arrays, and as the text that finds a row without a key."""
    columns = ", ".join(f"c{index} {name}" for index, name in enumerate(RANDOM_VALUES))
    values = ", ".join(RANDOM_VALUES.values())
    names = ", ".join(f"c{index}" for index in range(len(RANDOM_VALUES)))
    key = "PRIMARY KEY" if identity == "DEFAULT" else ""
    extra = ", p point" if identity == "NOTHING" else ""
    copy.sync(
        f"CREATE TABLE t (id int {key}, {columns}{extra})",
        f"ALTER TABLE t REPLICA IDENTITY {identity}",
        f"SELECT setseed(0.5); INSERT INTO t SELECT g, {values} FROM generate_series(1, 1500) g",
    )
    if identity != "NOTHING":
        said = copy.sync(
            f"UPDATE t SET ({names}) = (SELECT {values} FROM (SELECT id AS g) s) WHERE id % 2 = 0",
            "DELETE FROM t WHERE id % 3 = 0",
        )
        assert "warning" not in said
    copy.assert_equal()
    copy.verify()
