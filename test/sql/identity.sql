-- What each replica identity reveals of the old row.
\set SHOW_CONTEXT never
CREATE EXTENSION pg_changelog;
CREATE TABLE t (id int PRIMARY KEY, code text NOT NULL UNIQUE, n int);
INSERT INTO t VALUES (1, 'a', 0);
SELECT FROM pg_create_logical_replication_slot('slot', 'pg_changelog');

UPDATE t SET n = 1;
ALTER TABLE t REPLICA IDENTITY USING INDEX t_code_key;
UPDATE t SET n = 2;
ALTER TABLE t REPLICA IDENTITY NOTHING;
UPDATE t SET n = 3;
ALTER TABLE t REPLICA IDENTITY FULL;
UPDATE t SET n = 4;
DELETE FROM t;

SELECT op, details -> 'key' AS key, details -> 'exact' AS exact, changed, before
FROM pg_changelog_peek('slot');
SELECT op, changed, before, after FROM pg_changelog_peek('slot', 'row-image', 'changed');

SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE t;
DROP EXTENSION pg_changelog;
