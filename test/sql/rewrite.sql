-- A rewrite that may change values is a reload. VACUUM FULL is not.
\set SHOW_CONTEXT never
CREATE EXTENSION pg_changelog;
CREATE TABLE t (id int PRIMARY KEY, n int);
INSERT INTO t VALUES (1, 5), (2, 6);
SELECT FROM pg_create_logical_replication_slot('slot', 'pg_changelog');

VACUUM FULL t;
ALTER TABLE t ALTER n TYPE text USING 'n' || n;

SELECT op, "table", details ->> 'reason' AS reason, after FROM pg_changelog_peek('slot');
SELECT count(*) FROM pg_changelog_peek('slot', 'rewrites', 'off');

SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE t;
DROP EXTENSION pg_changelog;
