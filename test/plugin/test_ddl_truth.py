"""A DDL change is true whoever sent the message, and no true one is lost."""

import random

import pytest

from plugin.reading import read, stream_early

ACTIONS = {
    "create": "CREATE TABLE",
    "alter": "ALTER TABLE",
    "drop": "DROP TABLE",
    "attach": "ALTER TABLE",
    "detach": "ALTER TABLE",
}


@pytest.fixture
def oid(db):
    """Makes some tables, and gives their ids by name."""
    db.sql("""
        CREATE EXTENSION pg_changelog;
        CREATE TYPE mood AS ENUM ('ok');
        CREATE TABLE t (id int PRIMARY KEY, m mood);
        CREATE TABLE p (id int) PARTITION BY LIST (id);
        CREATE TABLE l PARTITION OF p FOR VALUES IN (1);
        CREATE TABLE former PARTITION OF p FOR VALUES IN (2);
        CREATE TABLE gone (id int);
    """)
    names = ["t", "p", "l", "former", "gone"]
    ids = {name: db.value("SELECT %s::regclass::oid", name) for name in names}
    db.sql("ALTER TABLE p DETACH PARTITION former; DROP TABLE gone")
    return ids


def note(action, *relations, command=None):
    """SQL that sends a note. Each relation is an id, or SQL for one, and a name."""
    fields = [f"'{action}'", f"'{command or ACTIONS[action]}'"]
    for id, name in relations:
        fields += [f"({id})::oid::text", "'public'", f"'{name}'"]
    content = " || ".join(f"convert_to({field}, 'UTF8') || '\\x00'::bytea" for field in fields)
    return f"SELECT pg_logical_emit_message(true, 'pg_changelog.ddl', {content});"


def every_note(oid):
    tables = [(id, name) for name, id in oid.items()]
    tables += [(1, "t"), (oid["t"], "other"), (0, "x"), (1259, "pg_class")]
    forms = [[table] for table in tables] + [[(oid["p"], "p"), table] for table in tables]
    forms += [[(oid["t"], "t"), (0, "x")]]
    return "".join(note(action, *form) for action in ACTIONS for form in forms)


def ddl(slot, *options):
    changes = [each for each in read(slot, *options) if each["op"] == "ddl"]
    return [(c["action"], c["table"], c.get("partition", {}).get("table")) for c in changes]


@pytest.mark.parametrize(
    "cover",
    [
        "",
        "CREATE TEMP TABLE mine (row t);",
        "TRUNCATE t, p; GRANT SELECT ON t, p, l TO PUBLIC; ANALYZE t; COMMENT ON TABLE t IS 'x';",
        "SAVEPOINT s; ALTER TABLE p DETACH PARTITION l; DROP TABLE t; ROLLBACK TO s;",
    ],
)
def test_notes_about_what_the_transaction_did_not_do(db, oid, cover):
    slot = db.create_slot()
    db.sql(f"BEGIN; {cover} {every_note(oid)} COMMIT")
    assert ddl(slot) == []
    assert not any(each["op"] == "message" for each in read(slot, "messages=off"))


def test_a_false_note_arrives_as_a_message(db, oid):
    slot = db.create_slot()
    db.sql(note("drop", (oid["t"], "t")))
    assert [each["prefix"] for each in read(slot)] == ["pg_changelog.ddl"]


@pytest.mark.parametrize(
    ("deed", "truth"),
    [
        ("ALTER TABLE t RENAME TO u", ("alter", "u", None)),
        ("ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'", ("alter", "t", None)),
        ("ALTER TABLE l SET (fillfactor = 50)", ("alter", "p", "l")),
        ("DROP TABLE l", ("drop", "p", "l")),
    ],
)
def test_only_the_deed_is_told_once_and_under_its_real_names(db, oid, deed, truth):
    slot = db.create_slot()
    db.sql(f"{every_note(oid)} {deed}; {every_note(oid)} {every_note(oid)}")
    assert ddl(slot) == [truth]


def test_a_new_partition_was_not_attached(db, oid):
    slot = db.create_slot()
    new = [(oid["p"], "p"), ("'n'::regclass", "n")]
    db.psql(f"""
        BEGIN; CREATE TABLE n PARTITION OF p DEFAULT;
        {note("attach", *new)} {note("create", *new)} {note("attach", *new)} COMMIT
    """)
    assert ddl(slot) == [("create", "p", "n")]


def test_a_drop_is_not_told_after_the_name_has_a_new_table(db, oid):
    slot = db.create_slot()
    db.sql(f"DROP TABLE t; CREATE TABLE t AS SELECT 1; {note('drop', (oid['t'], 't'))}")
    assert ddl(slot) == []


@pytest.mark.parametrize("command", ["=HYPERLINK()", "INSERT", "CREATE TABLE"])
def test_the_command_must_fit(db, oid, command):
    slot = db.create_slot()
    db.sql(f"DROP TABLE t; {note('drop', (oid['t'], 't'), command=command)}")
    assert ddl(slot) == []


@pytest.mark.parametrize(
    "command",
    [
        "ALTER TABLE t ALTER id SET DEFAULT 1",
        "ALTER TABLE t ADD CHECK (id > 0)",
        "ALTER TABLE t DROP CONSTRAINT t_pkey",
        "ALTER TABLE t REPLICA IDENTITY FULL",
        "ALTER TABLE t SET UNLOGGED",
        "ALTER TABLE t CLUSTER ON t_pkey",
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
        "ALTER TABLE t ALTER id TYPE int USING id + 1",
        "ALTER TYPE mood ADD VALUE 'good'",
        "DROP TYPE mood CASCADE",
    ],
)
def test_each_kind_of_alter_is_told(db, oid, command):
    db.sql("SELECT pg_changelog_enable_ddl()")
    slot = db.create_slot()
    db.sql(command)
    assert ddl(slot) == [("alter", "t", None)]


def test_detach_concurrently_and_a_drop_after_the_catalog_was_rewritten(db, oid):
    db.sql("SELECT pg_changelog_enable_ddl()")
    slot = db.create_slot()
    db.psql("ALTER TABLE p DETACH PARTITION l CONCURRENTLY; DROP TABLE l; VACUUM FULL pg_class")
    assert ddl(slot) == [("detach", "p", "l"), ("drop", "l", None)]


def random_step(chance, tables, root, serial):
    """Gives a statement and its DDL change, and updates `tables`: name -> whether attached."""
    name = chance.choice([*tables, None])
    if name is None:
        tables[f"n{serial}"] = False
        sql = f"CREATE TABLE n{serial} (id int DEFAULT {serial}, CHECK (id = {serial}))"
        return sql, ("create", f"n{serial}", None)
    where = (root, name) if tables[name] else (name, None)
    kind = chance.choice(["alter", "move", "move", "drop"])
    if kind == "alter":
        return f"ALTER TABLE {name} ALTER id SET STATISTICS {serial}", ("alter", *where)
    if kind == "drop":
        del tables[name]
        return f"DROP TABLE {name}", ("drop", *where)
    tables[name] = not tables[name]
    if tables[name]:
        sql = f"ALTER TABLE {root} ATTACH PARTITION {name} FOR VALUES IN ({name[1:]})"
        return sql, ("attach", root, name)
    return f"ALTER TABLE {root} DETACH PARTITION {name}", ("detach", root, name)


@pytest.mark.parametrize("seed", range(3))
def test_random_ddl_in_long_transactions(db, oid, seed):
    chance = random.Random(seed)
    db.sql("SELECT pg_changelog_enable_ddl()")
    stream_early(db)
    slot = db.create_slot()
    script, expected, tables, root = ["BEGIN"], [], {}, "p"
    for serial in range(10, 130):
        luck = chance.random()
        if luck < 0.1:
            script += ["COMMIT", "BEGIN"]
        elif luck < 0.2:
            script += [f"ALTER TABLE {root} RENAME TO p{serial}"]
            root = f"p{serial}"
            expected.append(("alter", root, None))
        elif luck < 0.35:
            undone, _ = random_step(chance, dict(tables), root, serial)
            script += ["SAVEPOINT s", undone, "ROLLBACK TO s"]
        else:
            statement, change = random_step(chance, tables, root, serial)
            script += [statement, f"INSERT INTO t SELECT {serial}000 + generate_series(1, 200)"]
            expected.append(change)
    db.psql(";\n".join([*script, "COMMIT"]))
    assert ddl(slot) == expected
    assert ddl(slot, "streaming=on") == expected
