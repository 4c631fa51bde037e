-- Without DDL changes, a rename shows with the table's next change.
SELECT pg_changelog_disable_ddl();
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL);
-- capture
ALTER TABLE t RENAME TO u;
DELETE FROM u WHERE id = 1;
-- check
