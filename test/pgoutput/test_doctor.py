"""Doctor's advice leads from a server without the plugin to a log, and breaks no application."""

import shlex

from ops.test_doctor import Report
from support.programs import CHANGELOG, changelog, run

TABLES = """
CREATE TABLE keyed (id int PRIMARY KEY);
CREATE TABLE heir () INHERITS (keyed);
CREATE TABLE "No key" (id int);
CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
CREATE TABLE root (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE part PARTITION OF root DEFAULT;
CREATE TABLE loose (id int) PARTITION BY RANGE (id);
CREATE TABLE loose_part PARTITION OF loose DEFAULT;
CREATE UNLOGGED TABLE scratch (id int);
"""
NAMES = ["keyed", "heir", '"No key"', "deferred", "root", "loose", "scratch"]
APPLICATION = "".join(f"INSERT INTO {name} VALUES (1); DELETE FROM {name};" for name in NAMES)


def test_a_server_without_the_plugin(start_server, tmp_path):
    server = start_server()
    for path in list(server.folder.glob("install/**/pg_changelog*")):
        path.unlink()
    db = server.create_database()
    db.psql(TABLES + "CREATE ROLE reader LOGIN REPLICATION IN ROLE pg_read_all_data")

    report = Report(db, "-U", "reader")
    assert report.about("pg_changelog is not installed")
    assert report.about("4 tables must not be published")
    assert report.text.index('"No key"') < report.text.index("CREATE PUBLICATION")
    for statement in report.statements:
        db.psql(statement + APPLICATION)

    [line] = [line for line in report.text.splitlines() if "changelog capture --plugin" in line]
    words = shlex.split(line)[2:]
    words[-1] = tmp_path / "log"
    run(CHANGELOG, *words, "--once", env=db.env)
    db.psql(APPLICATION)
    run(CHANGELOG, *words, "--once", env=db.env)
    assert changelog("cat", words[-1], "--format", "jsonl").stdout.count('"op":"delete"') == 6
    assert not Report(db, "-U", "reader", "--log", words[-1]).about("error")
    assert db.sql("SELECT pubname FROM pg_publication") == [("changelog",)]


def test_a_publication_that_is_missing(db):
    db.sql("CREATE TABLE keyed (id int PRIMARY KEY)")
    report = Report(db, "--plugin", "pgoutput", "-o", "publications=feed")
    assert report.about('error pgoutput needs a publication, and "feed" does not exist')
    db.psql("\n".join(report.statements))
    assert not Report(db, "--plugin", "pgoutput", "-o", "publications=feed").about("error")
