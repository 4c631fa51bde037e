/*
 * The source for our own plugin, whose messages are frames already. Tables are read through the
 * extension's functions.
 *
 * Another role may have put functions of the same names into the extension's schema. The server
 * prefers none of those to an exact match, so every argument in this file has its exact type.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "capture/source.h"
#include "server/replication.h"
#include "server/slot.h"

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
static changelog_status create_functions(session *db, changelog_error *error)
{
    CL_TRY(server_begin(db, "READ WRITE", error));
    CL_TRY(server_run(db, error, "%s", temporary_functions));
    if (db->replication)
        return server_run(db, error, "COMMIT");
    return server_begin(db, READ_COMMITTED, error);
}

/* Where the server has the functions. */
static const char *schema_of(const channel *from)
{
    return from->own;
}

/* Without the extension, a superuser on a primary can make its functions for the session. */
static changelog_status prepare(channel *from, changelog_error *error)
{
    AUTO_RESULT *found = NULL;
    session *db = from->db;

    CL_TRY(server_query(db, &found, error,
                        "SELECT extnamespace::regnamespace FROM pg_extension "
                        "WHERE extname = 'pg_changelog'"));
    from->own = allocated(strdup(PQntuples(found) > 0 ? PQgetvalue(found, 0, 0) : "pg_temp"));
    if (PQntuples(found) > 0)
        return CHANGELOG_OK;

    changelog_status status = create_functions(db, error);
    if (session_failed_with(db, UNDEFINED_FILE))
        return cl_hint(error, "Install pg_changelog on the server: make install-plugin. Where you "
                              "cannot, \"changelog doctor\" shows how to use --plugin pgoutput.");
    if (!session_failed_with(db, INSUFFICIENT_PRIVILEGE) && !session_failed_with(db, NOT_SUPPORTED))
        return status;
    cl_refuse(error, "copying tables needs the extension pg_changelog in database \"%s\"",
              PQdb(db->connection));
    return cl_hint(error,
                   "On a managed service, use --plugin pgoutput. Elsewhere, as a superuser on the "
                   "primary, run in that database: CREATE EXTENSION pg_changelog;");
}

static changelog_status rehearse(channel *from, changelog_error *error)
{
    CL_AUTO(cl_buffer) options = plugin_options_as_argument(from->options);
    const char *schema = schema_of(from);
    changelog_status status =
        server_run(from->db, error,
                   "SELECT %s.pg_changelog_snapshot(relation, false, 0::int8, 0::int8, %s) "
                   "FROM %s.pg_changelog_snapshot_tables(%s)",
                   schema, options.text, schema, options.text);

    return session_failed_with(from->db, SNAPSHOT_OUTDATED) ? CHANGELOG_OK : status;
}

/* Small partitions come first: one that is often truncated is small, and must be read soon. */
static changelog_status describe(channel *from, changelog_error *error)
{
    CL_AUTO(cl_buffer) options = plugin_options_as_argument(from->options);

    return server_send(from->db, error,
                       "SELECT reload::oid, relation::oid, relation::text, blocks "
                       "FROM %s.pg_changelog_snapshot_tables(%s) "
                       "ORDER BY 1, relation <> reload, 4, 2",
                       schema_of(from), options.text);
}

/* In a FROM clause the server would first gather the function's whole result in a file. */
static changelog_status snapshot(channel *from, snapshot_range range, changelog_error *error)
{
    CL_AUTO(cl_buffer) options = plugin_options_as_argument(from->options);

    from->reading = READING_TABLE;
    return server_send(from->db, error,
                       "SET LOCAL pg_changelog.accept_truncated = %s; "
                       "COPY (SELECT %s FROM (SELECT %s.pg_changelog_snapshot('%" PRIu32
                       "'::regclass, %s, %" PRId64 "::int8, %" PRId64 "::int8, %s) AS f OFFSET 0) "
                       "AS frames) TO STDOUT (FORMAT binary)",
                       range.accepts_truncated ? "on" : "off",
                       range.counts_only ? "''::bytea, (f).changes, (f).blocks_read" : "(f).*",
                       schema_of(from), range.relation, range.truncate ? "true" : "false",
                       range.first_block, range.end_block, options.text);
}

static changelog_status peek(channel *from, const char *slot, uint64_t end, changelog_error *error)
{
    from->reading = READING_WINDOW;
    return slot_send_peek(from->db, "", slot, end, from->options, error);
}

static changelog_status follow(channel *from, const char *slot, uint64_t lsn,
                               changelog_error *error)
{
    from->reading = READING_STREAM;
    return replication_start(from->db, slot, lsn, from->options, error);
}

static changelog_status next(channel *from, source_message *message, changelog_error *error)
{
    enum { FRAME, CHANGES, BLOCKS_READ, FIELDS };
    cl_span row[FIELDS] = {0};
    replication_message sent;

    if (from->reading == READING_STREAM) {
        CL_TRY(replication_next(from->db, &sent, error));
        *message = (source_message){sent.data, sent.lsn, .wants_reply = sent.wants_reply};
        return CHANGELOG_OK;
    }
    CL_TRY(server_copy_row(from->db, row, from->reading == READING_TABLE ? FIELDS : 1, error));
    *message = (source_message){
        .frame = row[FRAME],
        .changes = (int64_t)binary_number(row[CHANGES].data, row[CHANGES].size),
        .blocks_read = (int64_t)binary_number(row[BLOCKS_READ].data, row[BLOCKS_READ].size)};
    return CHANGELOG_OK;
}

const source pg_changelog_source = {
    "pg_changelog", false, prepare, rehearse, describe, snapshot, peek, follow, next, free,
};
