-- Without a key a table is a multiset, in which NULL matches NULL and a change takes one row.
CREATE TABLE t (n int, v text);
ALTER TABLE t REPLICA IDENTITY FULL;
INSERT INTO t VALUES (1, NULL), (1, NULL), (1, NULL), (1, '');
-- capture
INSERT INTO t VALUES (1, NULL), (2, 'b');
DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t WHERE v IS NULL);
-- check
UPDATE t SET n = 2, v = 'b' WHERE ctid = (SELECT min(ctid) FROM t WHERE v IS NULL);
UPDATE t SET n = n;
-- check
ALTER TABLE t ADD COLUMN extra int DEFAULT 7;
DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t WHERE n = 2);
-- check
