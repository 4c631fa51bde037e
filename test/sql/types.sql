-- Values as JSON: no digit is lost, whatever the caller's settings.
\set SHOW_CONTEXT never
CREATE EXTENSION pg_changelog;
CREATE TYPE mood AS ENUM ('calm');
CREATE TABLE t (flag boolean, big bigint, f float8, nan real, n numeric, s text, b bytea, u uuid,
                d date, at timestamptz, span interval, a date[], j jsonb, m mood);
SELECT FROM pg_create_logical_replication_slot('slot', 'pg_changelog');

INSERT INTO t VALUES (true, 9007199254740993, 0.30000000000000004, 'NaN', 1.500, E'a\n"b"', '\x00ff',
    '00112233-4455-6677-8899-aabbccddeeff', '0044-03-15 BC', '2026-03-01 12:00+02', '1 mon -2 days',
    '{2026-03-01}', '{"a": [1]}', 'calm');

SET DateStyle = German;
SET extra_float_digits = -3;
SELECT key, value FROM pg_changelog_peek('slot'), jsonb_each(after) ORDER BY key;
SHOW DateStyle;

SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE t;
DROP TYPE mood;
DROP EXTENSION pg_changelog;
