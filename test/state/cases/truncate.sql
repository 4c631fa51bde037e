-- Truncating a leaf spares the others. Truncating the root spares none, and no later row.
CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20);
INSERT INTO p VALUES (1, 'a'), (2, 'b'), (11, 'c'), (12, 'd');
-- capture
TRUNCATE p1;
INSERT INTO p VALUES (3, 'e');
-- check
BEGIN; INSERT INTO p VALUES (4, 'f'); TRUNCATE p; INSERT INTO p VALUES (11, 'g'); COMMIT;
-- check
