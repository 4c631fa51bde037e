-- Two tables swap their names, and the one that is written to is dropped.
CREATE TABLE a (id int);
CREATE TABLE b (id int PRIMARY KEY);
INSERT INTO b VALUES (1);
-- @sync
ALTER TABLE a RENAME TO spare;
ALTER TABLE b RENAME TO a;
ALTER TABLE spare RENAME TO b;
INSERT INTO b VALUES (2);
UPDATE b SET id = 3;
DROP TABLE b;
