"""Records the golden target from a scratch server:

    make all python-package
    PYTHONPATH=test build/venv/bin/python -m format.make_golden_target

It stands for what users have stored, so this does nothing if it exists. The target is dumped before
the log's last transactions, with one table set aside, so that a later version can be seen to go on.
"""

import re
import shutil
import tempfile
from pathlib import Path

from apply.harness import Copy
from capture.harness import Capture
from format.stores import COPIED, GOLDEN, STREAM_TABLES, rows_of
from support.programs import run
from support.server import Server
from views.harness import Views

TABLES = """
    CREATE TYPE mood AS ENUM ('new', 'paid');
    CREATE DOMAIN price AS numeric(8,2);
    CREATE TYPE place AS (town text, floors int4range);
    CREATE TABLE customers (id serial PRIMARY KEY, name text, home place);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int, status mood, total price, old text);
    CREATE TABLE visits (page text, at json);
    CREATE TABLE events (id bigint PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (10);
    CREATE TABLE late PARTITION OF events FOR VALUES FROM (10) TO (20);
    ALTER TABLE visits REPLICA IDENTITY FULL;
    INSERT INTO customers (name, home) VALUES ('Ann', ('Oslo', '[1,3)')), ('Bé', NULL);
    INSERT INTO orders SELECT g, 1 + g % 2, 'new', g * 1.5 FROM generate_series(1, 6) g;
    INSERT INTO visits VALUES ('/', '{}'), ('/', '{}');
    INSERT INTO events SELECT generate_series(8, 11);
"""
FIRST = """
    ALTER TABLE orders DROP old;
    UPDATE orders SET status = 'paid' WHERE id < 3;
    ALTER TABLE events ADD kind text DEFAULT 'click';
    INSERT INTO visits VALUES ('/refused', NULL);
"""
SECOND = """
    ALTER TYPE mood RENAME VALUE 'new' TO 'open';
    ALTER TABLE customers RENAME home TO address;
    INSERT INTO customers (name) VALUES ('Cy');
    UPDATE orders SET customer_id = 3, total = 20 WHERE id = 6;
    DELETE FROM orders WHERE id = 1;
    DELETE FROM visits WHERE ctid = '(0,1)';
    DROP TABLE early;
    INSERT INTO events VALUES (12, 'tap');
"""


def record(source, target, folder):
    copy = Copy(Capture(source, folder / "capture", None, []), target)
    source.psql(TABLES)
    copy.sync()
    for name, query in STREAM_TABLES.items():
        Views(copy).create(name, query)
    target.sql("ALTER TABLE visits ADD CONSTRAINT obstacle CHECK (page = '/')")
    source.psql(FIRST)
    copy.sync(status=1)
    target.sql("ALTER TABLE visits DROP CONSTRAINT obstacle")
    source.psql(SECOND)
    copy.capture.once()

    shutil.copytree(copy.capture.log, GOLDEN / "target" / "log")
    dump = run(target.server.bin / "pg_dump", "--no-owner", env=target.env).stdout
    # An older psql does not know these commands.
    (GOLDEN / "target" / "dump.sql").write_text(re.sub(r"(?m)^\\(un)?restrict .*\n", "", dump))
    queries = {name: f"TABLE {name}" for name in COPIED} | STREAM_TABLES
    (GOLDEN / "answers" / "target.txt").write_text(rows_of(source, queries))


def main():
    if (GOLDEN / "target").exists():
        return
    server = Server()
    with tempfile.TemporaryDirectory() as name:
        try:
            record(server.create_database(), server.create_database(), Path(name))
        finally:
            server.remove()


if __name__ == "__main__":
    main()
