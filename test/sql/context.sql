-- Who did it: a context belongs to all changes of its transaction, and to no others.
\set SHOW_CONTEXT never
CREATE EXTENSION pg_changelog;
CREATE TABLE t (id int);
SELECT FROM pg_create_logical_replication_slot('slot', 'pg_changelog');

SET application_name = 'shop';

-- The first call wins, wherever it stands.
BEGIN;
INSERT INTO t VALUES (1);
SELECT pg_changelog_set_context('{"ticket": 7}');
SELECT pg_changelog_set_context('{"ticket": 8}');
INSERT INTO t VALUES (2);
COMMIT;
INSERT INTO t VALUES (3);

-- A call that was rolled back does not count.
BEGIN;
SAVEPOINT s;
SELECT pg_changelog_set_context('"undone"');
ROLLBACK TO s;
SELECT pg_changelog_set_context('"kept"');
INSERT INTO t VALUES (4);
COMMIT;

-- A context alone is no change.
SELECT pg_changelog_set_context();

-- The trigger works for statements and for rows, and leaves the row as it is.
CREATE TRIGGER who BEFORE INSERT ON t EXECUTE FUNCTION pg_changelog_context_trigger();
INSERT INTO t VALUES (5);
CREATE TRIGGER who_row BEFORE UPDATE OR DELETE ON t
    FOR EACH ROW EXECUTE FUNCTION pg_changelog_context_trigger();
UPDATE t SET id = 6 WHERE id = 5;
DELETE FROM t WHERE id = 1;

SELECT seq, op, after, context FROM pg_changelog_peek('slot');
SELECT count(context) FROM pg_changelog_peek('slot', 'messages', 'off');

SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE t;
DROP EXTENSION pg_changelog;
