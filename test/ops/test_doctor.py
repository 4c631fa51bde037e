import re

from ops.site import Site
from support.programs import CHANGELOG, run, wait_until

STATEMENT = " " * 13


class Report:
    def __init__(self, db, *args):
        done = run(CHANGELOG, "doctor", *args, env=db.env, status=None)
        assert done.stderr == ""
        self.text = done.stdout
        lines = done.stdout.splitlines()
        self.findings = [
            " ".join(line.split()) for line in lines if re.match(r"(error|warning|note) ", line)
        ]
        # A busy machine can cause this one.
        self.findings = [line for line in self.findings if "has to wait" not in line]
        self.statements = [line.strip() for line in lines if line.startswith(STATEMENT)]
        assert done.returncode == any(line.startswith("error") for line in self.findings)

    def about(self, words):
        return [finding for finding in self.findings if words in finding]


def cure(db, *args):
    """Follow doctor until it has no statement left. Gives all findings, and the last report."""
    seen = []
    while (report := Report(db, *args)).statements:
        assert not set(report.findings) <= set(seen), f"the statements did nothing:\n{report.text}"
        seen += report.findings
        db.psql("\n".join(report.statements))
        if "restart the server" in report.text:
            db.server.restart()
        elif "pg_reload_conf" in report.text:
            loaded = "SELECT pg_conf_load_time() > pg_postmaster_start_time()"
            wait_until(lambda query=loaded: db.value(query), "the reload")
    return seen, report


def has_allow_list(server):
    return bool(
        server.admin.sql("SELECT 1 FROM pg_settings WHERE name = 'output_plugin_libraries'")
    )


def test_its_statements_take_a_bare_server_to_a_verified_log(start_server, tmp_path):
    server = start_server(
        {"wal_level": "replica", "max_replication_slots": 1, "max_wal_senders": 1}
    )
    db = server.create_database()
    role = 'the "reader"'
    db.psql(r'''
        CREATE ROLE "the ""reader""" LOGIN;
        CREATE SCHEMA "Odd; schema";
        CREATE TABLE "Odd; schema".U&"two\000Alines \001B[2J\\ ""%I" (a int);
        CREATE TABLE keyed (id int PRIMARY KEY);
        CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
        CREATE TABLE secured (id int PRIMARY KEY);
        ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
        CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id);
        CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
        INSERT INTO secured VALUES (1);
        INSERT INTO p VALUES (1);
        SELECT pg_create_physical_replication_slot('forgotten', true);
    ''')
    if has_allow_list(server):
        db.sql("ALTER SYSTEM SET output_plugin_libraries = pgoutput")
    if server.major >= 18:
        db.sql("ALTER SYSTEM SET idle_replication_slot_timeout = '1d'")
    server.restart()

    seen, last = cure(db, "-U", role)
    assert last.findings == []
    assert "\x1b" not in last.text
    expected = [
        "may not replicate",
        "error wal_level is replica",
        "warning max_slot_wal_keep_size is -1",
        "error max_replication_slots is 1, which leaves 0",
        "error max_wal_senders is 1",
        "error the extension pg_changelog is not created",
        'warning slot "forgotten"',
        "may not read 5 tables",
        "row security may hide rows of 1 table",
        "warning 2 tables without a key",
        "note 3 tables whose changed-column bitmaps",
        *(["error output_plugin_libraries"] if has_allow_list(server) else []),
        *(["note idle_replication_slot_timeout"] if server.major >= 18 else []),
    ]
    assert [words for words in expected if not any(words in found for found in seen)] == []

    site = Site(db, tmp_path)
    site.capture("-U", role)
    db.psql("INSERT INTO deferred VALUES (1); UPDATE deferred SET id = 2;")
    assert len(site.verify("-U", role)) == 5
    assert Report(db, "-U", role, "--log", site.log).findings == []

    if has_allow_list(server):
        db.sql("""ALTER SYSTEM SET output_plugin_libraries = pgoutput, 'it''s, "odd"', Other""")
        server.restart()
        before = db.value("SHOW output_plugin_libraries")
        db.psql("\n".join(Report(db, "--log", site.log).statements))
        server.restart()
        assert db.value("SHOW output_plugin_libraries") == f"{before}, pg_changelog"

    site.run("drop", "--yes")
    assert Report(db, "--log", site.log).findings == [f'error slot "{site.slot}" is gone']
    next(server.folder.glob("install/**/pg_changelog.so")).unlink()
    assert Report(db).about("not installed on the server")


def test_judges_each_leaf_and_only_the_selected_tables(db):
    db.psql("""
        CREATE TABLE p (id int NOT NULL) PARTITION BY LIST (id);
        CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
        CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2);
        CREATE TABLE p3 PARTITION OF p FOR VALUES IN (3);
        CREATE TABLE p4 PARTITION OF p FOR VALUES IN (4);
        CREATE TABLE other (id int);
        CREATE UNLOGGED TABLE fleeting (id int);
        ALTER TABLE p REPLICA IDENTITY FULL;
        ALTER TABLE p1 REPLICA IDENTITY FULL;
        CREATE UNIQUE INDEX i2 ON p2 (id);
        CREATE UNIQUE INDEX i3 ON p3 (id);
        ALTER TABLE p2 REPLICA IDENTITY USING INDEX i2;
        ALTER TABLE p3 REPLICA IDENTITY USING INDEX i3;
        DROP INDEX i3;
        ALTER TABLE p4 ADD PRIMARY KEY (id), REPLICA IDENTITY NOTHING;
    """)
    report = Report(db, "-o", "tables=p")
    assert report.about(" table") == [
        "warning 2 tables without a key or other replica identity",
        "note 1 table whose changed-column bitmaps will not be exact",
    ]
    fixes = [statement for statement in report.statements if "IDENTITY" in statement]
    assert [re.search(r"p\d", fix)[0] for fix in fixes] == ["p3", "p4", "p2"]
    assert "public.fleeting" in Report(db).text

    db.psql("\n".join(fixes))
    slot = db.create_slot()
    db.psql("INSERT INTO p VALUES (1), (2), (3), (4); UPDATE p SET id = id;")
    assert [change["exact"] for change in slot.changes()[4:]] == [True] * 4


def test_grants_on_columns_and_functions(db):
    role = f"{db.name}_doctor"
    db.psql(f"""
        CREATE ROLE {role} LOGIN REPLICATION;
        CREATE SCHEMA tools;
        CREATE EXTENSION pg_changelog SCHEMA tools;
        REVOKE ALL ON ALL FUNCTIONS IN SCHEMA tools FROM PUBLIC;
        CREATE TABLE users (id int PRIMARY KEY, secret text);
        GRANT SELECT (id) ON users TO {role};
    """)
    report = Report(db, "-U", role)
    assert report.about("may not call")
    db.psql("\n".join(line for line in report.statements if line.startswith("GRANT")))
    assert Report(db, "-U", role).about("error") == [
        "error a snapshot would fail: permission denied for table public.users"
    ]
    assert Report(db, "-U", role, "-oexclude-columns=users(secret)").about("error") == []
    assert Report(db, "-oexclude-columns=users(secrit)").about("secrit")


def test_its_own_slot_is_not_called_abandoned(db):
    ours, theirs = db.create_slot(), db.create_slot("pgoutput")
    report = Report(db, "--slot", ours.name)
    assert not report.about(ours.name)
    assert report.about(theirs.name)
    assert Report(db, "--slot", theirs.name).about("is not a pg_changelog slot")


def test_a_standby(start_server):
    primary = start_server()
    standby = start_server(standby_of=primary)
    report = Report(standby.admin)
    assert bool(report.about("the server is a standby")) == (standby.major < 16)
    assert report.about("hot_standby_feedback is off")
    assert not report.about("could not")

    here = [line for line in report.statements if line.startswith(("ALTER SYSTEM", "SELECT"))]
    standby.admin.psql("\n".join(here))
    primary.admin.psql("\n".join(line for line in report.statements if line not in here))
    standby.catch_up(primary)
    wait_until(lambda: not Report(standby.admin).statements, "the statements to take effect")
