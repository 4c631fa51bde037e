-- A partitioned table, which has no rows of its own here, takes the name of one that had some.
-- @capture -o partition-root=off
CREATE TABLE a (id int PRIMARY KEY);
CREATE TABLE root (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE part (id int PRIMARY KEY);
INSERT INTO a VALUES (1);
INSERT INTO part VALUES (2);
-- @sync
DROP TABLE a;
ALTER TABLE root RENAME TO a;
ALTER TABLE a ATTACH PARTITION part DEFAULT;
