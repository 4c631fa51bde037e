-- Logical messages, inside and outside transactions.
\set SHOW_CONTEXT never
CREATE EXTENSION pg_changelog;
SELECT FROM pg_create_logical_replication_slot('slot', 'pg_changelog');

BEGIN;
SELECT FROM pg_logical_emit_message(true, 'lost', 'rolled back');
SELECT FROM pg_logical_emit_message(false, 'outside', 'survives');
ROLLBACK;
SELECT FROM pg_logical_emit_message(true, 'bytes', '\xff00'::bytea);
SELECT FROM pg_logical_emit_message(true, 'zero', '\x610062'::bytea);

SELECT op, "time" IS NOT NULL AS timed, details -> 'prefix' AS prefix, details -> 'content' AS content
FROM pg_changelog_peek('slot');
SELECT count(*) FROM pg_changelog_peek('slot', 'messages', 'off');

SELECT FROM pg_drop_replication_slot('slot');
DROP EXTENSION pg_changelog;
