-- A bad option is an error that names it and says what is accepted.
\set SHOW_CONTEXT never
CREATE EXTENSION pg_changelog;
SELECT FROM pg_create_logical_replication_slot('slot', 'pg_changelog');

SELECT FROM pg_changelog_peek('slot', 'colour', 'red');
SELECT FROM pg_changelog_peek('slot', 'format-version', '2');
SELECT FROM pg_changelog_peek('slot', 'compression', 'zstd');
SELECT FROM pg_changelog_peek('slot', 'max-frame-size', '1');
SELECT FROM pg_changelog_peek('slot', 'streaming', 'maybe');
SELECT FROM pg_changelog_peek('slot', 'tables', 'a.b.c');
SELECT FROM pg_changelog_peek('slot', 'watch-columns', 'orders');

-- Reading another plugin's slot would consume changes that cannot be decoded.
SELECT FROM pg_create_logical_replication_slot('other', 'test_decoding');
SELECT FROM pg_logical_emit_message(true, 'p', 'kept');
SELECT FROM pg_changelog_get('other');
SELECT data FROM pg_logical_slot_get_changes('other', NULL, NULL) WHERE data LIKE 'message%';
SELECT FROM pg_drop_replication_slot('other');

SELECT FROM pg_drop_replication_slot('slot');
DROP EXTENSION pg_changelog;
