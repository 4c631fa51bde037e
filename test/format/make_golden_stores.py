"""Records the golden log and the golden lake from a scratch server:

    make all python-package
    PYTHONPATH=test build/venv/bin/python -m format.make_golden_stores

They stand for what users have stored, so this does nothing if they exist. The lake is written
before the log's last transactions, so that a later version can be seen to go on from it.
"""

import shutil
import tempfile
from pathlib import Path

from format.stores import GOLDEN, LAKE_CONFIG, answers_of_lake, answers_of_log, lake_command
from support.programs import changelog, read_changes
from support.server import Server

TABLES = """
    CREATE EXTENSION pg_changelog;
    CREATE TABLE orders (id int PRIMARY KEY, status text, total numeric(8,2), placed date,
        tags text[], note text);
    ALTER TABLE orders ALTER note SET STORAGE EXTERNAL;
    CREATE TABLE events (id bigint PRIMARY KEY, at timestamptz) PARTITION BY RANGE (id);
    CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (10);
    CREATE TABLE late PARTITION OF events DEFAULT;
    INSERT INTO orders VALUES (1, 'new', 9.5, '2026-01-02', '{a,"b c"}', repeat('long ', 500)),
        (2, 'né', NULL, 'infinity', NULL, NULL);
    INSERT INTO events SELECT g, '2026-01-01 UTC' FROM generate_series(8, 11) g;
    SELECT pg_changelog_enable_ddl();
"""
FIRST = """
    BEGIN;
    SELECT pg_changelog_set_context('{"ticket": 7}');
    UPDATE orders SET status = 'paid' WHERE id = 1;
    COMMIT;
    ALTER TABLE orders ADD gift boolean DEFAULT false, REPLICA IDENTITY FULL;
    INSERT INTO orders (id, status) SELECT g, 'new' FROM generate_series(3, 30) g;
    UPDATE orders SET id = 31 WHERE id = 3;
    DELETE FROM orders WHERE id BETWEEN 6 AND 30;
    DROP TABLE early;
"""
SECOND = """
    ALTER TABLE orders RENAME total TO amount;
    UPDATE orders SET status = 'shipped', amount = 10 WHERE id = 1;
    DELETE FROM orders WHERE id = 4;
    INSERT INTO events VALUES (12, NULL);
"""


def record(db, folder):
    log = folder / "log"
    capture = ["capture", "-d", db.dsn, "--slot", "golden", "--log", log, "--once"]
    capture += ["--segment-size", "1kB", "-o", "max-frame-size=1kB"]
    (folder / "lake.toml").write_text(LAKE_CONFIG)
    db.psql(TABLES)
    changelog(*capture)
    db.psql(FIRST)
    changelog(*capture)
    lake_command(folder, "sync", "--once")
    position = next(change["lsn"] for change in read_changes(log) if "context" in change)
    filters = ["--tables", "orders", "--watch-columns", "orders(status)"]
    changelog("subscribers", "--log", log, "add", "billing", position, *filters)
    db.psql(SECOND)
    changelog(*capture)


def main():
    if (GOLDEN / "log").exists():
        return
    server = Server()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            record(server.create_database(), folder)
        finally:
            server.remove()
        for store in ("log", "lake"):
            shutil.copytree(folder / store, GOLDEN / store)
        # Delta notes, for information only, where a table was made.
        for commit in (GOLDEN / "lake").rglob("_delta_log/*.json"):
            commit.write_text(commit.read_text().replace(name, ""))
        (GOLDEN / "answers").mkdir()
        for file, text in (answers_of_log(folder) | answers_of_lake(folder)).items():
            (GOLDEN / "answers" / file).write_text(text)


if __name__ == "__main__":
    main()
