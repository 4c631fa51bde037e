-- A renamed table keeps its rows, and a new table under its former name does not get them.
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL);
-- capture
ALTER TABLE t RENAME TO u;
-- check
UPDATE u SET v = 'x' WHERE id = 1;
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (2, 'new');
-- check
