-- A truncate is one change per table, with the statement's flags.
\set SHOW_CONTEXT never
CREATE EXTENSION pg_changelog;
CREATE TABLE a (id serial PRIMARY KEY);
CREATE TABLE b (a int REFERENCES a);
SELECT FROM pg_create_logical_replication_slot('slot', 'pg_changelog');

TRUNCATE b;
TRUNCATE a RESTART IDENTITY CASCADE;

SELECT seq, op, "table", details -> 'cascade' AS cascade, details -> 'restart_identity' AS restart
FROM pg_changelog_peek('slot');

SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE a, b;
DROP EXTENSION pg_changelog;
