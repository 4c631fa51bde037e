-- After the key moves to another column, changes find the older rows by that column.
CREATE TABLE t (id int PRIMARY KEY, code int NOT NULL, v text);
INSERT INTO t VALUES (1, 30, 'a'), (2, 20, 'b'), (3, 10, 'c');
-- capture
ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (code);
UPDATE t SET id = 1, v = 'x' WHERE code = 20;
DELETE FROM t WHERE code = 10;
-- check
