-- Older rows get the default that the column was added with, and not a later one.
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL);
-- capture
ALTER TABLE t ADD COLUMN filled int DEFAULT 7, ADD COLUMN blank text;
ALTER TABLE t ALTER COLUMN filled SET DEFAULT 8;
INSERT INTO t (id) VALUES (4);
-- check
