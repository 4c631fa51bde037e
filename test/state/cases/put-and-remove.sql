-- Changes apply in order, also when one transaction changes a row several times.
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL);
-- capture
UPDATE t SET v = NULL WHERE id = 1;
DELETE FROM t WHERE id = 2;
-- check
BEGIN; INSERT INTO t VALUES (2, 'x'), (4, 'y'); UPDATE t SET v = 'z' WHERE id > 2;
    DELETE FROM t WHERE id IN (1, 4); INSERT INTO t VALUES (1, 'again'); COMMIT;
-- check
