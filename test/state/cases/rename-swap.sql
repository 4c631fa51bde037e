-- Two tables exchange names, and only their ids show it.
SELECT pg_changelog_disable_ddl();
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL);
CREATE TABLE u (id int PRIMARY KEY, v text);
INSERT INTO u VALUES (1, 'u'), (7, 'u');
-- capture
BEGIN; ALTER TABLE t RENAME TO spare; ALTER TABLE u RENAME TO t;
    ALTER TABLE spare RENAME TO u; COMMIT;
UPDATE t SET v = 'x' WHERE id = 1;
DELETE FROM u WHERE id = 2;
-- check
