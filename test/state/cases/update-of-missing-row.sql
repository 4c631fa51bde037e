-- The log has no snapshot, so each update is of a row that the copy lacks, and inserts it. The
-- delete of such a row does nothing.
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL);
CREATE TABLE keyless (n int, v text);
ALTER TABLE keyless REPLICA IDENTITY FULL;
INSERT INTO keyless VALUES (1, 'a'), (1, 'a');
-- capture --no-snapshot
UPDATE t SET v = 'x' WHERE id = 1;
UPDATE t SET id = 9 WHERE id = 2;
DELETE FROM t WHERE id = 3;
UPDATE keyless SET n = 2;
-- check
