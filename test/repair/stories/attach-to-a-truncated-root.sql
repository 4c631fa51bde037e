-- Each partition is a table of its own, although a truncate has described their root.
-- @capture -o partition-root=off
CREATE TABLE top (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF top FOR VALUES FROM (0) TO (10);
CREATE TABLE high (id int PRIMARY KEY);
INSERT INTO high VALUES (11), (12);
-- @sync
TRUNCATE top;
ALTER TABLE top ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
DELETE FROM high WHERE id = 11;
