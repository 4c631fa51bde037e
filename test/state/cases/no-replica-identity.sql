-- Inserts need no identity. An update without one does not say which row it replaced.
CREATE TABLE t (n int, v text);
INSERT INTO t VALUES (1, 'a');
-- capture
INSERT INTO t VALUES (1, 'a'), (2, 'b');
-- check
UPDATE t SET v = 'x' WHERE n = 2;
-- check gap t
-- reload t
-- check
