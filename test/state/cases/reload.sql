-- A reload replaces the rows and does not add to them, with or without a key.
CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20);
INSERT INTO p VALUES (1, 'a'), (2, 'b'), (11, 'c'), (12, 'd');
CREATE TABLE keyless (n int);
INSERT INTO keyless VALUES (1), (1);
-- capture
-- check
-- reload p keyless
UPDATE p SET v = 'x' WHERE id = 11;
-- check
