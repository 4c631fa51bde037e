-- The stream does not bring an attached partition's rows to the table.
CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20);
INSERT INTO p VALUES (1, 'a'), (2, 'b'), (11, 'c'), (12, 'd');
-- capture
CREATE TABLE p3 (id int PRIMARY KEY, v text);
INSERT INTO p3 VALUES (21, 'e'), (22, 'f');
-- check
ALTER TABLE p ATTACH PARTITION p3 FOR VALUES FROM (20) TO (30);
-- check gap p
UPDATE p SET v = 'x' WHERE id IN (1, 21);
-- check gap p
-- reload p
-- check
