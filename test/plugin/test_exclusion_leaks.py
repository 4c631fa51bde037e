"""No DDL lets an excluded column out unannounced."""

import pytest

from plugin.reading import read, refusal

OPTION = "exclude-columns=public.users(ssn)"


@pytest.mark.parametrize(
    "script",
    [
        """ALTER TABLE users RENAME TO people; CREATE VIEW users AS TABLE people;
           INSERT INTO users VALUES (2, 'secret')""",
        """ALTER TABLE users RENAME ssn TO old; ALTER TABLE users ADD ssn bytea;
           UPDATE users SET id = 2""",
        """ALTER TABLE users RENAME TO old; CREATE TABLE users (LIKE old);
           UPDATE old SET id = 2""",
        "ALTER TABLE users DETACH PARTITION leaf; UPDATE leaf SET id = 2",
    ],
    ids=["view takes the name", "column swap", "table swap", "detach"],
)
def test_column_that_slips_out_of_the_option_stops_the_stream(db, script):
    slot = db.create_slot()
    db.psql("""
        CREATE TABLE users (id int PRIMARY KEY, ssn text) PARTITION BY RANGE (id);
        CREATE TABLE leaf PARTITION OF users DEFAULT;
        INSERT INTO users VALUES (1, 'secret');
    """)
    db.psql(script)
    error = refusal(slot, OPTION)
    assert "exclude-columns" in error.message_primary
    assert error.message_hint


def test_view_does_not_hide_a_rename_from_a_new_connection(db):
    db.sql("CREATE TABLE people (id int, ssn text); CREATE VIEW users AS TABLE people")
    slot = db.create_slot()
    db.sql("INSERT INTO users VALUES (1, 'secret')")
    assert "public.users" in refusal(slot, OPTION).message_primary


def test_inheriting_tables_are_covered(db):
    slot = db.create_slot()
    db.psql("""
        CREATE TABLE users (id int, ssn text);
        CREATE TABLE other (note text);
        CREATE TABLE child () INHERITS (other, users);
        CREATE TABLE grandchild () INHERITS (child);
        INSERT INTO grandchild VALUES ('n', 1, 'secret');
    """)
    assert [change["after"] for change in read(slot, OPTION)] == [{"note": "n", "id": "1"}]
