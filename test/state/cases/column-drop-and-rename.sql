-- Values follow a column's id through an exchange of names, and do not return after a drop.
CREATE TABLE t (id int PRIMARY KEY, a text, b text, c text);
INSERT INTO t VALUES (1, 'a1', 'b1', 'c1'), (2, 'a2', 'b2', 'c2');
-- capture
ALTER TABLE t RENAME COLUMN a TO spare;
ALTER TABLE t RENAME COLUMN b TO a;
ALTER TABLE t RENAME COLUMN spare TO b;
ALTER TABLE t RENAME COLUMN id TO k;
UPDATE t SET a = 'x' WHERE k = 1;
-- check
ALTER TABLE t DROP COLUMN c;
ALTER TABLE t ADD COLUMN c text;
INSERT INTO t VALUES (3, 'a3', 'b3', 'c3');
-- check
