-- CREATE TABLE AS is announced after its rows, which must not make it count as empty.
CREATE TABLE root (id int) PARTITION BY RANGE (id);
-- @sync
CREATE TABLE part AS SELECT 1 AS id;
ALTER TABLE root ATTACH PARTITION part DEFAULT;
