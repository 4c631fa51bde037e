-- A row moves to a partition that stores its columns in another order, and back.
CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p2 (v text, id int NOT NULL);
ALTER TABLE p ATTACH PARTITION p2 FOR VALUES FROM (10) TO (20);
INSERT INTO p VALUES (1, (SELECT string_agg(md5(g::text), '') FROM generate_series(1, 300) g)), (2, 'b');
-- capture
UPDATE p SET id = id + 10;
-- check
UPDATE p SET id = 2, v = 'back' WHERE id = 12;
-- check
