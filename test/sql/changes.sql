-- Inserts, updates and deletes, and the difference between peek and get.
\set SHOW_CONTEXT never
CREATE EXTENSION pg_changelog;
CREATE TABLE orders (id int PRIMARY KEY, status text, total numeric);
SELECT FROM pg_create_logical_replication_slot('slot', 'pg_changelog');

BEGIN;
INSERT INTO orders VALUES (1, 'new', 9.50), (2, 'new', NULL);
UPDATE orders SET status = 'paid' WHERE id = 1;
COMMIT;
UPDATE orders SET id = 3 WHERE id = 2;
DELETE FROM orders WHERE id = 1;

SELECT seq, op, schema, "table", changed, before, after FROM pg_changelog_peek('slot');
SELECT count(DISTINCT lsn) AS commits, count(DISTINCT xid::text) AS xids,
       bool_and("time" BETWEEN pg_postmaster_start_time() AND clock_timestamp()) AS timed
FROM pg_changelog_get('slot');
SELECT count(*) FROM pg_changelog_get('slot');

SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE orders;
DROP EXTENSION pg_changelog;
