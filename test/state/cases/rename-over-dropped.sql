-- A staging table takes the name of the table that it replaces.
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL);
CREATE TABLE staging (id int PRIMARY KEY, v text);
-- capture
INSERT INTO staging VALUES (1, 'new'), (7, 'new');
BEGIN; DROP TABLE t; ALTER TABLE staging RENAME TO t; INSERT INTO t VALUES (8, 'new'); COMMIT;
-- check
