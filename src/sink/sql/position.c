#include "sink/sql/position.h"

/*
 * Writing to a table runs code of its owner's, so none is used that a lesser role could replace.
 * Without the table the script still works, and only warns.
 */
static const char CHECK[] =
    "    stored pg_lsn;\n"
    "    own text := format('slot = %L AND subscriber = %L', its_slot, its_name);\n"
    "    forget text := 'DELETE FROM changelog.sql_positions WHERE ' || own;\n"
    "BEGIN\n"
    "    IF EXISTS (SELECT FROM pg_prepared_statements WHERE name = 'changelog_reach') THEN\n"
    "        DEALLOCATE changelog_reach;\n"
    "    END IF;\n"
    "    IF to_regnamespace('changelog') IS NULL THEN\n"
    "        CREATE SCHEMA changelog;\n"
    "    END IF;\n"
    "    IF NOT (SELECT pg_has_role(nspowner, current_user, 'MEMBER') FROM pg_namespace\n"
    "            WHERE nspname = 'changelog') THEN\n"
    "        RAISE insufficient_privilege USING MESSAGE = 'another role owns the schema';\n"
    "    END IF;\n"
    "    IF to_regclass('changelog.sql_positions') IS NULL THEN\n"
    "        CREATE TABLE changelog.sql_positions\n"
    "            (slot text, subscriber text, lsn pg_lsn NOT NULL, PRIMARY KEY (slot, "
    "subscriber));\n"
    "    END IF;\n"
    "    IF NOT (SELECT pg_has_role(relowner, current_user, 'MEMBER') FROM pg_class\n"
    "            WHERE oid = to_regclass('changelog.sql_positions')) THEN\n"
    "        RAISE insufficient_privilege USING MESSAGE = 'another role owns the table';\n"
    "    END IF;\n"
    "    SELECT lsn INTO stored FROM changelog.sql_positions\n"
    "        WHERE slot = its_slot AND subscriber = its_name;\n"
    "    IF stored IS NULL THEN\n"
    "        INSERT INTO changelog.sql_positions VALUES (its_slot, its_name, start);\n"
    "        IF start > '0/0' THEN\n"
    "            RAISE WARNING 'this copy has no position yet, and is taken to be at %', start;\n"
    "        END IF;\n"
    "    ELSIF stored < start THEN\n"
    "        RAISE 'this script would skip changes: it begins after %, and the copy is at %',\n"
    "            start, stored USING HINT = format('Run: changelog subscribers --log DIR move %s "
    "'\n"
    "            '%s. To skip them on purpose, run here: %s', its_name, stored, forget);\n"
    "    ELSIF stored > log_end THEN\n"
    "        RAISE 'this copy is at %, beyond the end of the log at %', stored, log_end\n"
    "            USING HINT = 'If the log is a new one, move the subscriber to start, and run '\n"
    "            'here: ' || forget;\n"
    "    ELSIF stored > start THEN\n"
    "        RAISE NOTICE 'leaving out the changes up to %, which this copy has', stored\n"
    "            USING HINT = 'To apply them again, first run here: ' || forget;\n"
    "    END IF;\n"
    "    EXECUTE 'PREPARE changelog_reach (pg_lsn) AS WITH moved AS ('\n"
    "        'UPDATE changelog.sql_positions SET lsn = $1 WHERE lsn < $1 AND ' || own ||\n"
    "        ' RETURNING 1) SELECT count(*) > 0 AS " SQL_POSITION_MOVED " FROM moved';\n"
    "EXCEPTION WHEN insufficient_privilege THEN\n"
    "    RAISE WARNING 'skipped changes would go unnoticed, since changelog.sql_positions '\n"
    "        'cannot be used: %', SQLERRM\n"
    "        USING HINT = 'Create the schema changelog with this role as its owner.';\n"
    "    EXECUTE 'PREPARE changelog_reach (pg_lsn) AS SELECT true AS " SQL_POSITION_MOVED "';\n"
    "END $$;\n";

/* A real system identifier or slot name has only these characters, which need no quoting. */
static int plain_length(const char *name)
{
    return (int)strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
}

void sql_position_check(cl_buffer *out, const subscriber_start *start)
{
    text_format(out,
                "DO $$\nDECLARE\n    its_slot text := '%.*s/%.*s';\n    its_name text := '%s';\n"
                "    start pg_lsn := '",
                plain_length(start->system), start->system, plain_length(start->slot), start->slot,
                start->name);
    text_add_lsn(out, start->position);
    text_add(out, "';\n    log_end pg_lsn := '");
    text_add_lsn(out, start->log_end);
    text_add(out, "';\n");
    text_add(out, CHECK);
}

void sql_position_reach(cl_buffer *out, uint64_t lsn)
{
    text_add(out, "EXECUTE changelog_reach('");
    text_add_lsn(out, lsn);
    text_add(out, "') \\gset\n");
}
