"""A DDL change names every table whose rows the command affects."""

import pytest

from plugin.reading import read


@pytest.mark.parametrize(
    ("command", "tables"),
    [
        ("ALTER TYPE pair DROP ATTRIBUTE b", ["pairs"]),
        ("ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'", ["child", "pairs", "parent"]),
        ("ALTER TABLE parent ADD q int DEFAULT 4", ["child", "parent"]),
    ],
)
def test_tables_reached_through_types_and_inheritance(db, command, tables):
    db.psql("""
        CREATE EXTENSION pg_changelog;
        CREATE TYPE mood AS ENUM ('ok');
        CREATE DOMAIN moods AS mood[];
        CREATE TYPE pair AS (a mood, b int);
        CREATE TABLE pairs (p pair[]);
        CREATE TABLE parent (m moods);
        CREATE TABLE child () INHERITS (parent);
        CREATE TABLE unrelated (n int);
        SELECT pg_changelog_enable_ddl();
    """)
    slot = db.create_slot()
    db.sql(command)
    assert sorted((each["action"], each["table"]) for each in read(slot)) == [
        ("alter", table) for table in tables
    ]
