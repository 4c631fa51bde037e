"""Streams that several tests of the command read."""

import pytest


@pytest.fixture
def record(db, tmp_path):
    """record(script, *plugin_options) runs a psql script, and gives a file of its changes."""

    def run_script(script, *options):
        slot = db.create_slot()
        db.psql(script)
        return slot.receive(tmp_path / f"{slot.name}.bin", *options)

    return run_script


@pytest.fixture(scope="session")
def shop(server, tmp_path_factory):
    """A file of four transactions: two inserts; an insert; two updates; a delete."""
    database = server.create_database()
    database.sql("""
        CREATE TABLE orders (id int PRIMARY KEY, status text, total numeric);
        ALTER TABLE orders REPLICA IDENTITY FULL;
        CREATE TABLE users (id int PRIMARY KEY, name text, password text)""")
    slot = database.create_slot()
    database.sql("INSERT INTO orders VALUES (1, 'paid', 10.50), (2, 'new', -3)")
    database.sql("INSERT INTO users VALUES (1, 'Ada', 'secret')")
    database.sql("""UPDATE orders SET status = 'shipped' WHERE id = 1;
                    UPDATE orders SET total = 4 WHERE id = 2""")
    database.sql("DELETE FROM users")
    file = slot.receive(tmp_path_factory.mktemp("shop") / "shop.bin")
    server.drop_database(database)
    return file
