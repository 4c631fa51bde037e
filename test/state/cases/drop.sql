-- The rows of a dropped partition or table go, and a new table of the same name starts empty.
CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20);
INSERT INTO p VALUES (1, 'a'), (2, 'b'), (11, 'c'), (12, 'd');
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL);
-- capture
DROP TABLE p1;
DROP TABLE t;
-- check
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (2, 'new');
-- check
