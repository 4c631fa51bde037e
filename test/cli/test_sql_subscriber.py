"""A subscriber's SQL script neither skips nor repeats a change in silence."""

import re
import shlex

import pytest

from support.programs import CHANGELOG, changelog, run


class Copy:
    def __init__(self, source, target, folder):
        self.source, self.target, self.log = source, target, folder / "log"
        self.cat = [CHANGELOG, "cat", self.log, "--subscriber", "copy", "--format", "sql"]
        self.psql = [target.server.bin / "psql", "-Xq"]
        for db in source, target:
            db.sql("CREATE TABLE t (id int); CREATE TABLE noise (id int)")

    def write(self, script):
        self.source.psql(script)
        flags = ["--slot", self.source.name, "--log", self.log, "--once"]
        run(CHANGELOG, "capture", *flags, env=self.source.env)

    def pipe(self, *flags, status=0):
        line = f"{shlex.join(map(str, [*self.cat, *flags]))} | {shlex.join(map(str, self.psql))}"
        return run("sh", "-c", line, env=self.target.env, status=status).stderr

    def apply(self, script, status=0):
        return run(*self.psql, stdin=script.encode(), env=self.target.env, status=status).stderr

    def ids(self):
        return [id for (id,) in self.target.sql("SELECT id FROM t ORDER BY 1")]


@pytest.fixture
def copy(create_database, tmp_path):
    made = Copy(create_database(), create_database(), tmp_path)
    made.write("INSERT INTO t VALUES (1)")
    return made


REFUSED_MIDWAY = """
    INSERT INTO t VALUES (2); ALTER TABLE t ADD x int;
    INSERT INTO t VALUES (3, 3); INSERT INTO t VALUES (4, 4)
"""


def test_what_psql_refused_comes_again(copy):
    assert "a pipe cannot acknowledge" in copy.pipe()
    copy.write(REFUSED_MIDWAY)
    assert 'subscriber "copy" stays at' in copy.pipe(status=3)
    assert copy.ids() == [1, 2]
    copy.target.sql("ALTER TABLE t ADD x int")
    copy.pipe()
    assert copy.ids() == [1, 2, 3, 4]


@pytest.mark.parametrize("way_back", ["printed by cat", "printed by the script"])
def test_a_later_script_stops_rather_than_skip(copy, way_back):
    copy.pipe()
    copy.write(REFUSED_MIDWAY)
    taken = run(*copy.cat)
    copy.apply(taken.stdout, status=3)
    copy.target.sql("ALTER TABLE t ADD x int")

    assert "would skip changes" in copy.pipe(status=3)
    copy.write("INSERT INTO t VALUES (5, 5)")
    refusal = copy.pipe(status=3)
    assert copy.ids() == [1, 2]

    said = taken.stderr if way_back == "printed by cat" else refusal.partition("would skip")[2]
    position = re.search(r"move copy (\w+/\w+)", said)[1]
    changelog("subscribers", "--log", copy.log, "move", "copy", position)
    copy.pipe()
    assert copy.ids() == [1, 2, 3, 4, 5]


def test_filtered_changes_are_no_gap(copy):
    for script in "INSERT INTO noise VALUES (1)", "SELECT", "INSERT INTO t VALUES (2)":
        copy.write(script)
        assert "WARNING" not in copy.pipe("--tables", "t")
    assert copy.ids() == [1, 2]


def test_scripts_can_be_joined(copy):
    first = run(*copy.cat).stdout
    copy.write("INSERT INTO t VALUES (2)")
    copy.apply(first + first + run(*copy.cat).stdout)
    assert copy.ids() == [1, 2]


def test_a_role_that_cannot_keep_a_position_is_warned(copy):
    role = f"{copy.target.name}_writer"
    copy.target.sql(f"CREATE ROLE {role} LOGIN; GRANT ALL ON t, noise TO {role}")
    copy.psql += ["-U", role]
    assert "skipped changes would go unnoticed" in copy.pipe("--with-triggers")
    assert copy.ids() == [1]


def test_another_roles_table_is_not_written(copy):
    role = f"{copy.target.name}_other"
    copy.target.sql(f"""
        CREATE ROLE {role};
        CREATE SCHEMA changelog AUTHORIZATION {role}
            CREATE TABLE sql_positions (slot text, subscriber text, lsn pg_lsn)
    """)
    assert "another role owns" in copy.pipe()
    assert copy.ids() == [1]
    assert copy.target.sql("TABLE changelog.sql_positions") == []


def test_a_copy_that_is_ahead_of_the_log_is_refused(copy):
    copy.pipe()
    copy.target.sql("UPDATE changelog.sql_positions SET lsn = 'FF/0'")
    copy.write("INSERT INTO t VALUES (2)")
    assert "beyond the end of the log" in copy.pipe(status=3)
