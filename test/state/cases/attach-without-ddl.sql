-- Without DDL changes, an attach shows when a known leaf is described under another root.
SELECT pg_changelog_disable_ddl();
CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20);
INSERT INTO p VALUES (1, 'a'), (2, 'b'), (11, 'c'), (12, 'd');
CREATE TABLE p3 (id int PRIMARY KEY, v text);
INSERT INTO p3 VALUES (21, 'e');
-- capture
ALTER TABLE p ATTACH PARTITION p3 FOR VALUES FROM (20) TO (30);
INSERT INTO p VALUES (22, 'f');
-- check gap p
-- reload p
-- check
