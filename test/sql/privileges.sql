-- Reading needs the privilege of the slot functions. Any role may describe its own work.
\set SHOW_CONTEXT never
CREATE EXTENSION pg_changelog;
CREATE ROLE regress_clerk;
CREATE ROLE regress_reader REPLICATION;
CREATE SCHEMA clerk AUTHORIZATION regress_clerk;
SELECT FROM pg_create_logical_replication_slot('slot', 'pg_changelog');

SELECT FROM pg_changelog_enable_ddl();

SET SESSION AUTHORIZATION regress_clerk;
BEGIN;
SELECT FROM pg_changelog_set_context();
CREATE TABLE clerk.t (id int);
INSERT INTO clerk.t VALUES (1);
COMMIT;
-- The server's wording differs between versions; 42501 is insufficient_privilege.
\set VERBOSITY sqlstate
SELECT FROM pg_changelog_peek('slot');
SELECT FROM pg_changelog_get('slot');
SELECT FROM pg_changelog_enable_ddl();
SELECT FROM pg_changelog_disable_ddl();
\set VERBOSITY default

SET SESSION AUTHORIZATION regress_reader;
SELECT op, "table", context ->> 'user' AS "user" FROM pg_changelog_get('slot');
RESET SESSION AUTHORIZATION;
SELECT FROM pg_changelog_disable_ddl();

SELECT FROM pg_drop_replication_slot('slot');
DROP TABLE clerk.t;
DROP SCHEMA clerk;
DROP ROLE regress_clerk, regress_reader;
DROP EXTENSION pg_changelog;
