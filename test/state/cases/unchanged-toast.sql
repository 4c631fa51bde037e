-- A large value that updates do not carry stays, also across a change of key.
CREATE TABLE t (id int PRIMARY KEY, n int, big text);
INSERT INTO t SELECT id, 0, id || (SELECT string_agg(md5(g::text), '') FROM generate_series(1, 300) g)
    FROM generate_series(1, 3) id;
-- capture
UPDATE t SET n = 1;
-- check
UPDATE t SET id = 9 WHERE id = 1;
UPDATE t SET n = 2 WHERE id = 9;
UPDATE t SET big = NULL WHERE id = 2;
UPDATE t SET n = 3 WHERE id = 2;
-- check
