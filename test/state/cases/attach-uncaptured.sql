-- The stream has never shown the attached table, so it may have rows.
CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20);
INSERT INTO p VALUES (1, 'a'), (2, 'b'), (11, 'c'), (12, 'd');
CREATE TABLE p3 (id int PRIMARY KEY, v text);
-- capture -o tables=p
INSERT INTO p3 VALUES (21, 'e');
ALTER TABLE p ATTACH PARTITION p3 FOR VALUES FROM (20) TO (30);
-- check gap p
-- reload p
-- check
