-- A key is unique only within its leaf.
CREATE TABLE p (id int NOT NULL, side int, v text) PARTITION BY LIST (side);
CREATE TABLE p1 PARTITION OF p (PRIMARY KEY (id)) FOR VALUES IN (1);
CREATE TABLE p2 PARTITION OF p (PRIMARY KEY (id)) FOR VALUES IN (2);
INSERT INTO p VALUES (1, 1, 'a'), (1, 2, 'b'), (2, 1, 'c');
-- capture
INSERT INTO p VALUES (2, 2, 'd');
-- check
UPDATE p1 SET v = 'x' WHERE id = 1;
DELETE FROM p2 WHERE id = 2;
-- check
