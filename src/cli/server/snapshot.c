#include "server/snapshot.h"

#include <inttypes.h>

#include "common/program/wait.h"
#include "server/query.h"
#include "server/session.h"

/* As in the extension's script. */
static const char temporary_functions[] =
    "CREATE FUNCTION pg_temp.pg_changelog_snapshot_tables(VARIADIC options text[]) "
    "RETURNS TABLE (reload regclass, relation regclass, blocks bigint) "
    "AS 'pg_changelog' LANGUAGE C STRICT; "
    "CREATE FUNCTION pg_temp.pg_changelog_snapshot(relation regclass, with_truncate boolean, "
    "first_block bigint, end_block bigint, VARIADIC options text[]) "
    "RETURNS TABLE (frame bytea, changes bigint, blocks_read bigint) "
    "AS 'pg_changelog' LANGUAGE C STRICT";

/* Behind a pooler they must stay with this client, so an SQL connection stays in a transaction. */
static bool commit_functions(PGconn *connection, problem *failure)
{
    if (session_of(connection)->replication)
        return server_run(connection, failure, "COMMIT");
    return server_begin(connection, READ_COMMITTED, failure);
}

static bool create_functions(PGconn *connection, problem *failure)
{
    if (server_begin(connection, "READ WRITE", failure) &&
        server_run(connection, failure, "%s", temporary_functions))
        return commit_functions(connection, failure);
    if (problem_is(failure, "58P01"))
        return problem_hint(failure, "Install pg_changelog on the server: make install-plugin.");
    if (!problem_is(failure, "42501") && !problem_is(failure, "0A000"))
        return false;
    problem_set(failure, "copying tables needs the extension pg_changelog in database \"%s\"",
                PQdb(connection));
    return problem_hint(failure, "As a superuser, on the primary, run in that database: "
                                 "CREATE EXTENSION pg_changelog;");
}

bool snapshot_find_functions(PGconn *connection, cl_buffer *schema, problem *failure)
{
    PGresult *found = server_query(connection, failure,
                                   "SELECT extnamespace::regnamespace FROM pg_extension "
                                   "WHERE extname = 'pg_changelog'");
    if (found == NULL)
        return false;

    bool installed = PQntuples(found) > 0;
    text_add(schema, installed ? PQgetvalue(found, 0, 0) : "pg_temp");
    PQclear(found);
    return installed || create_functions(connection, failure);
}

bool snapshot_begin(PGconn *connection, const char *slot, uint64_t *lsn, problem *failure)
{
    cl_buffer name = {0};
    PGresult *created = NULL;

    if (slot != NULL)
        sql_add_name(&name, slot);
    else
        text_format(&name, "changelog_%d_%" PRId64 " TEMPORARY", PQbackendPID(connection),
                    clock_ms());
    if (server_begin(connection, READ_SNAPSHOT, failure))
        created = server_query(connection, failure,
                               "CREATE_REPLICATION_SLOT %s LOGICAL pg_changelog USE_SNAPSHOT",
                               text_string(&name));
    cl_buffer_free(&name);
    if (created == NULL)
        return problem_prefix(failure, "could not create %s",
                              slot ? "the slot" : "a temporary slot");
    *lsn = result_lsn(created, 0, 1);
    PQclear(created);
    return true;
}

bool snapshot_join(PGconn *connection, const char *name, problem *failure)
{
    return server_begin(connection, READ_SNAPSHOT, failure) &&
           server_run(connection, failure, "SET TRANSACTION SNAPSHOT '%s'", name);
}

/*
 * Another role may have put functions of the same names into the extension's schema. The server
 * prefers none of those to an exact match, so every argument in this file has its exact type.
 */
bool snapshot_rehearse(PGconn *connection, const char *schema, const plugin_options *options,
                       problem *failure)
{
    cl_buffer argument = {0};

    plugin_options_as_argument(options, &argument);
    bool possible =
        server_run(connection, failure,
                   "SELECT %s.pg_changelog_snapshot(relation, false, 0::int8, 0::int8, %s) "
                   "FROM %s.pg_changelog_snapshot_tables(%s)",
                   schema, text_string(&argument), schema, text_string(&argument));
    cl_buffer_free(&argument);
    return possible || problem_is(failure, SNAPSHOT_OUTDATED);
}

/* A table that is often truncated is small, and the sooner it is read, the likelier it is intact.
 */
PGresult *snapshot_list(PGconn *connection, const char *schema, const plugin_options *options,
                        problem *failure)
{
    cl_buffer argument = {0};

    plugin_options_as_argument(options, &argument);
    PGresult *tables = server_query(connection, failure,
                                    "SELECT reload::oid, relation::oid, relation::text, blocks "
                                    "FROM %s.pg_changelog_snapshot_tables(%s) "
                                    "ORDER BY 1, relation <> reload, 4, 2",
                                    schema, text_string(&argument));
    cl_buffer_free(&argument);
    return tables;
}

/* In a FROM clause the server would first gather the function's whole result in a file. */
void snapshot_add_query(cl_buffer *sql, const char *schema, const plugin_options *options,
                        snapshot_range range)
{
    text_format(sql,
                "SELECT (f).* FROM (SELECT %s.pg_changelog_snapshot('%" PRIu32
                "'::regclass, %s, %" PRId64 "::int8, %" PRId64 "::int8, ",
                schema, range.relation, range.truncate ? "true" : "false", range.first_block,
                range.end_block);
    plugin_options_as_argument(options, sql);
    text_add(sql, ") AS f OFFSET 0) AS frames");
}
