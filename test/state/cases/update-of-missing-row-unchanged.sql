-- The copy lacks the row, and the update does not carry its large value.
CREATE TABLE t (id int PRIMARY KEY, n int, big text);
INSERT INTO t VALUES (1, 0, (SELECT string_agg(md5(g::text), '') FROM generate_series(1, 300) g));
-- capture --no-snapshot
UPDATE t SET n = 1;
-- check gap t
-- reload t
-- check
