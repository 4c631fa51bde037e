-- Choosing tables and columns, and what a mistake does.
\set SHOW_CONTEXT never
CREATE EXTENSION pg_changelog;
CREATE TABLE users (id int PRIMARY KEY, name text, ssn text);
CREATE TABLE noise (id int);
ALTER TABLE users REPLICA IDENTITY FULL;
SELECT FROM pg_create_logical_replication_slot('slot', 'pg_changelog');

INSERT INTO noise VALUES (1);
INSERT INTO users VALUES (1, 'Ann', '123');
UPDATE users SET ssn = '456';
UPDATE users SET name = 'Bea';

SELECT op, "table" FROM pg_changelog_peek('slot', 'exclude-tables', 'Public.Users');
SELECT op, changed, after FROM pg_changelog_peek('slot', 'tables', 'users',
    'exclude-columns', 'users(ssn*)', 'watch-columns', 'users(name)');

SELECT op, changed FROM pg_changelog_peek('slot', 'tables', 'users', 'watch-columns', 'users(nmae)');
SELECT FROM pg_changelog_peek('slot', 'exclude-columns', 'users(snn)');
SELECT FROM pg_changelog_peek('slot', 'exclude-columns', 'user(ssn)');
SELECT FROM pg_changelog_peek('slot', 'exclude-columns', 'users(id)');
SELECT FROM pg_changelog_peek('slot', 'publications', 'absent');

SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE users, noise;
DROP EXTENSION pg_changelog;
