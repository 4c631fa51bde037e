-- Partitions are reported under their root, unless partition-root is off.
\set SHOW_CONTEXT never
CREATE EXTENSION pg_changelog;
CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p2 (v text, id int NOT NULL);
ALTER TABLE p ATTACH PARTITION p2 DEFAULT;
SELECT FROM pg_create_logical_replication_slot('slot', 'pg_changelog');

INSERT INTO p VALUES (1, 'a');
UPDATE p SET id = 11;
TRUNCATE p2;
TRUNCATE p;

SELECT op, "table", details -> 'partition' AS partition, after FROM pg_changelog_peek('slot');
SELECT op, "table", after FROM pg_changelog_peek('slot', 'partition-root', 'off');

SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE p;
DROP EXTENSION pg_changelog;
