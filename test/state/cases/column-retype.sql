-- A change of type keeps the values, or rewrites the table and sends them all again.
CREATE TABLE t (id int PRIMARY KEY, v varchar(5), n int);
INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2);
-- capture
ALTER TABLE t ALTER COLUMN v TYPE text;
UPDATE t SET v = 'longer than five' WHERE id = 1;
-- check
ALTER TABLE t ALTER COLUMN id TYPE bigint USING id + 1, ALTER COLUMN n TYPE text USING 'n' || n;
DELETE FROM t WHERE id = 2;
-- check
