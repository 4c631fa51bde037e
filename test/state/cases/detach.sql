-- A detached partition's rows leave the table. The stream does not bring them to the new one.
CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20);
INSERT INTO p VALUES (1, 'a'), (2, 'b'), (11, 'c'), (12, 'd');
-- capture
ALTER TABLE p DETACH PARTITION p1;
INSERT INTO p1 VALUES (3, 'e');
-- check gap p1
-- reload p1
-- check
