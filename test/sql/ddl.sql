-- DDL changes, once they are switched on.
\set SHOW_CONTEXT never
CREATE EXTENSION pg_changelog;
SELECT FROM pg_create_logical_replication_slot('slot', 'pg_changelog');

CREATE TABLE unseen (id int);
SELECT FROM pg_changelog_enable_ddl();
SELECT FROM pg_changelog_enable_ddl();

CREATE TABLE p (id int) PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE c AS SELECT 11 AS id;
ALTER TABLE p ATTACH PARTITION c DEFAULT;
ALTER TABLE p DETACH PARTITION c;
ALTER TABLE c ADD v text;
ALTER TABLE c RENAME v TO w;
ALTER TABLE c RENAME TO d;
DROP TABLE p1;
DROP TABLE p, d;
CREATE SCHEMA s CREATE TABLE t (id int);
DROP SCHEMA s CASCADE;

-- None of these concerns a table that the stream carries.
CREATE TEMP TABLE scratch (id int);
DROP TABLE scratch;
CREATE VIEW v AS SELECT 1;
DROP VIEW v;
BEGIN;
CREATE TABLE undone (id int);
ROLLBACK;

SELECT FROM pg_changelog_disable_ddl();
DROP TABLE unseen;

SELECT op, details ->> 'action' AS action, details ->> 'command' AS command, schema, "table",
       details -> 'partition' ->> 'table' AS partition
FROM pg_changelog_peek('slot');
SELECT op, "table", details ->> 'action' AS action FROM pg_changelog_peek('slot', 'tables', 's.*');

SELECT FROM pg_drop_replication_slot('slot');
DROP EXTENSION pg_changelog;
