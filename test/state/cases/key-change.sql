-- An update that changes the key leaves nothing under the old one, which another row may take.
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL);
-- capture
UPDATE t SET id = 9 WHERE id = 1;
-- check
BEGIN; UPDATE t SET id = 0 WHERE id = 2; UPDATE t SET id = 2 WHERE id = 3;
    UPDATE t SET id = 3 WHERE id = 0; COMMIT;
-- check
