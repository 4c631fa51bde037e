-- A description carried the default before VACUUM FULL, for p only that of another leaf.
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL);
CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20);
INSERT INTO p VALUES (1, 'a'), (2, 'b'), (11, 'c'), (12, 'd');
-- capture
ALTER TABLE t ADD COLUMN n int DEFAULT 7;
ALTER TABLE p ADD COLUMN n int DEFAULT 8;
UPDATE t SET v = 'x' WHERE id = 1;
UPDATE p SET v = 'x' WHERE id = 1;
VACUUM FULL t, p;
UPDATE t SET v = 'y' WHERE id = 2;
UPDATE p SET v = 'y' WHERE id = 11;
-- check
