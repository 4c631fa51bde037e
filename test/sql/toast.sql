-- An untouched out-of-line value is left out of the new row. It is never shown as NULL.
\set SHOW_CONTEXT never
CREATE EXTENSION pg_changelog;
CREATE TABLE t (id int PRIMARY KEY, n int, body text);
ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
INSERT INTO t VALUES (1, 0, repeat('x', 5000));
SELECT FROM pg_create_logical_replication_slot('slot', 'pg_changelog');

UPDATE t SET n = 1;
ALTER TABLE t REPLICA IDENTITY FULL;
UPDATE t SET n = 2;
UPDATE t SET body = NULL;

SELECT changed, after ? 'body' AS sent, length(after ->> 'body') FROM pg_changelog_peek('slot');

SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE t;
DROP EXTENSION pg_changelog;
