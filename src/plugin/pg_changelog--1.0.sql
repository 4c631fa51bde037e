\echo Use "CREATE EXTENSION pg_changelog" to load this file. \quit

CREATE FUNCTION pg_changelog_peek(slot name, VARIADIC options text[] DEFAULT '{}')
RETURNS TABLE (lsn pg_lsn, seq bigint, xid xid, "time" timestamptz, op text, "schema" text,
               "table" text, changed text[], before jsonb, after jsonb, context json, details json)
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE;

CREATE FUNCTION pg_changelog_get(slot name, VARIADIC options text[] DEFAULT '{}')
RETURNS TABLE (lsn pg_lsn, seq bigint, xid xid, "time" timestamptz, op text, "schema" text,
               "table" text, changed text[], before jsonb, after jsonb, context json, details json)
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE;

COMMENT ON FUNCTION pg_changelog_peek IS 'the decoded changes in a slot, which keeps them';
COMMENT ON FUNCTION pg_changelog_get IS 'the decoded changes in a slot, which moves past them';

CREATE FUNCTION pg_changelog_set_context(data jsonb DEFAULT NULL) RETURNS boolean
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE;

CREATE FUNCTION pg_changelog_context_trigger() RETURNS trigger
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE;

COMMENT ON FUNCTION pg_changelog_set_context IS
    'attaches the user, the application and any JSON to this transaction; false if it has them';
COMMENT ON FUNCTION pg_changelog_context_trigger IS
    'calls pg_changelog_set_context, with the trigger''s argument if it has one';

CREATE FUNCTION pg_changelog_ddl_trigger() RETURNS event_trigger
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE;

CREATE FUNCTION pg_changelog_disable_ddl() RETURNS void
LANGUAGE sql SET client_min_messages = warning AS $$
    DROP EVENT TRIGGER IF EXISTS pg_changelog_ddl;
    DROP EVENT TRIGGER IF EXISTS pg_changelog_drop;
$$;

CREATE FUNCTION pg_changelog_enable_ddl() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM @extschema@.pg_changelog_disable_ddl();
    CREATE EVENT TRIGGER pg_changelog_ddl ON ddl_command_end
        EXECUTE FUNCTION @extschema@.pg_changelog_ddl_trigger();
    CREATE EVENT TRIGGER pg_changelog_drop ON sql_drop
        EXECUTE FUNCTION @extschema@.pg_changelog_ddl_trigger();
    ALTER EVENT TRIGGER pg_changelog_ddl ENABLE ALWAYS;
    ALTER EVENT TRIGGER pg_changelog_drop ENABLE ALWAYS;
END $$;

COMMENT ON FUNCTION pg_changelog_enable_ddl IS 'starts sending DDL on tables as changes';
COMMENT ON FUNCTION pg_changelog_disable_ddl IS 'stops sending DDL on tables as changes';

CREATE FUNCTION pg_changelog_snapshot_tables(VARIADIC options text[] DEFAULT '{}')
RETURNS TABLE (reload regclass, relation regclass, blocks bigint)
AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE;

CREATE FUNCTION pg_changelog_snapshot(relation regclass, with_truncate boolean DEFAULT true,
                                      first_block bigint DEFAULT 0,
                                      end_block bigint DEFAULT 9223372036854775807,
                                      VARIADIC options text[] DEFAULT '{}')
RETURNS TABLE (frame bytea, changes bigint, blocks_read bigint)
AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE;

COMMENT ON FUNCTION pg_changelog_snapshot_tables IS
    'the tables that the plugin''s options select, and the reload that each belongs to';
COMMENT ON FUNCTION pg_changelog_snapshot IS 'the rows that one table stores, as frames';
