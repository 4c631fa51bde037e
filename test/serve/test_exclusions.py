"""An exclusion follows what it names, and a mistake in one shows nothing."""

import pytest

from serve.test_access import in_frames

TABLES = """
    CREATE TABLE users (id int PRIMARY KEY, ssn text, name text);
    CREATE TABLE other (id int PRIMARY KEY, ssn text);
    CREATE TABLE p (id int PRIMARY KEY, ssn text) PARTITION BY RANGE (id);
    CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
    CREATE TABLE mid PARTITION OF p FOR VALUES FROM (10) TO (20) PARTITION BY RANGE (id);
    CREATE TABLE deep PARTITION OF mid DEFAULT;
    INSERT INTO users VALUES (1, 'secret', 'a'); INSERT INTO other VALUES (1, 'open');
    INSERT INTO p VALUES (1, 'secret'), (11, 'secret')"""
STORY = [
    "ALTER TABLE users RENAME TO accounts; ALTER TABLE accounts RENAME ssn TO code",
    "UPDATE accounts SET code = 'secret 2'",
    "ALTER TABLE p RENAME ssn TO number; UPDATE p SET id = id + 1",
    "ALTER TABLE p DETACH PARTITION p1; UPDATE p1 SET number = 'secret 3'",
    "ALTER TABLE p RENAME TO q; CREATE TABLE late PARTITION OF q DEFAULT",
    "INSERT INTO q VALUES (99, 'secret 4')",
]


def start(served, *flags):
    served.commit(TABLES)
    token = served.token("app", "-t", "*", *flags)
    served.start("--tokens", served.tokens)
    return token


def everything(served, token):
    bodies = (served.ask(path, token=token).body for path in ("/v1/changes", "/v1/tables"))
    return b"".join(bodies) + in_frames(served, token=token)


@pytest.mark.parametrize(
    "flags", [["--exclude-columns", "users(ssn), p(ssn)"], ["-T", "users, p"]], ids=" ".join
)
def test_through_renames_detaches_retention_and_a_restart(served, flags):
    token = start(served, *flags)
    for statement in STORY:
        served.commit(statement)
        seen = everything(served, token)
        assert b"secret" not in seen and b"open" in seen, statement
    assert (b"accounts" in seen) == (flags[0] != "-T")
    served.stop()

    served.capture("--segment-size", "1kB", "--max-size", "1kB")
    for _ in range(2):
        served.db.sql("UPDATE accounts SET name = 'b'; UPDATE p1 SET id = id; UPDATE q SET id = id")
        served.db.sql(
            "INSERT INTO t SELECT g + (random() * 1e9)::int, md5(g::text) "
            "FROM generate_series(1, 50) AS g ON CONFLICT DO NOTHING"
        )
        served.capture("--segment-size", "1kB", "--max-size", "7kB")
    assert "secret" in served.cat() and '"users"' not in served.cat()
    served.start("--tokens", served.tokens)
    seen = everything(served, token)
    assert b"secret" not in seen and b'"code"' not in seen and b'"other"' in seen


@pytest.mark.parametrize("entry", ["user(ssn)", "mid(ssn)"])
def test_the_columns_of_an_unknown_table_are_hidden_everywhere(served, entry):
    seen = everything(served, start(served, "--exclude-columns", entry))
    assert b"ssn" not in seen and b'"name":"a"' in seen


@pytest.mark.parametrize(
    ("flag", "entry", "name"),
    [
        ("-T", "user", "user"),
        ("-T", "mid", "mid"),
        ("--exclude-columns", "users(snn)", "snn"),
        ("--exclude-columns", "users(id)", "id"),
    ],
)
def test_other_mistakes_are_refused_and_only_the_owner_hears_why(served, flag, entry, name):
    token = start(served, flag, entry)
    for path in "/v1/changes", "/v1/tables":
        assert name not in served.ask(path, token=token, status=500).json["error"].split()
    assert f": {name}\n" in served.said


def test_a_column_that_was_added_later_does_not_block_earlier_changes(served):
    served.commit("INSERT INTO t VALUES (1)", "ALTER TABLE t ADD ssn text DEFAULT 'secret'")
    seen = everything(served, start(served, "--exclude-columns", "t(ssn), users(ssn), p(ssn)"))
    assert b"secret" not in seen and b'"table":"t"' in seen
