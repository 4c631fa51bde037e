-- VACUUM FULL makes the server forget the default before any description has carried it.
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL);
-- capture
ALTER TABLE t ADD COLUMN n int DEFAULT 7;
VACUUM FULL t;
UPDATE t SET v = 'x' WHERE id = 1;
-- check gap t
-- reload t
-- check
