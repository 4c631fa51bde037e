#include "server/slot.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/program/units.h"
#include "common/program/wait.h"

bool slot_name_is_valid(const char *name)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");

    return size > 0 && size < SLOT_NAME_SIZE && name[size] == '\0';
}

static int64_t amount_at(const PGresult *result, int column)
{
    if (PQgetisnull(result, 0, column))
        return UNKNOWN_AMOUNT;
    return CL_MAX(result_number(result, 0, column), 0);
}

/* Through JSON, a column that only some versions have reads as NULL in the others. */
changelog_status slot_read(session *db, const char *name, const char *plugin, slot_state *slot,
                           changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = sql_literal(name);
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(
        db, &found, error,
        "SELECT slot_name IS NOT NULL, plugin = '%s' AND database = current_database(), two_phase, "
        " wal_status = 'lost' OR to_jsonb(s) ->> 'conflicting' = 'true' "
        "  OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL, "
        " wal_status = 'unreserved', active_pid, restart_lsn, confirmed_flush_lsn, wal_end, "
        " wal_end - confirmed_flush_lsn, wal_end - restart_lsn, safe_wal_size, " CLOCK_SQL
        " FROM (SELECT " WAL_END_SQL " AS wal_end) AS w "
        "LEFT JOIN pg_replication_slots AS s ON slot_name = %s",
        plugin, literal.text));
    *slot = (slot_state){.exists = result_flag(found, 0, 0),
                         .ours = result_flag(found, 0, 1),
                         .two_phase = result_flag(found, 0, 2),
                         .lost = result_flag(found, 0, 3),
                         .unreserved = result_flag(found, 0, 4),
                         .pid = (int)result_number(found, 0, 5),
                         .restart = result_position(db, found, 0, 6),
                         .confirmed = result_position(db, found, 0, 7),
                         .wal_end = result_position(db, found, 0, 8),
                         .lag_bytes = amount_at(found, 9),
                         .retained_bytes = amount_at(found, 10),
                         .room_bytes = amount_at(found, 11),
                         .now = result_number(found, 0, 12)};
    return CHANGELOG_OK;
}

changelog_status slot_send_create(session *db, const char *name, const char *plugin,
                                  changelog_error *error)
{
    CL_AUTO(cl_buffer) slot = {0};

    if (name != NULL)
        text_format(&slot, "\"%s\"", name);
    else
        text_format(&slot, "changelog_%d_%" PRId64 " TEMPORARY", PQbackendPID(db->connection),
                    clock_ms());
    CL_TRY(server_begin(db, READ_SNAPSHOT, error));
    return server_send(db, error, "CREATE_REPLICATION_SLOT %s LOGICAL %s USE_SNAPSHOT",
                       text_string(&slot), plugin);
}

changelog_status slot_poll_created(session *db, const char *name, uint64_t *lsn,
                                   changelog_error *error)
{
    AUTO_RESULT *created = NULL;
    changelog_status status = server_poll(db, &created, error);

    if (status == CHANGELOG_OK)
        *lsn = result_position(db, created, 0, 1);
    if (status >= 0)
        return status;
    if (name != NULL && error->hint[0] == '\0')
        cl_hint(error, "\"changelog doctor\" checks the server's settings.");
    return cl_prefix(error, "could not create %s", name ? "the slot" : "a temporary slot");
}

changelog_status slot_create(session *db, const char *name, const char *plugin, uint64_t *lsn,
                             changelog_error *error)
{
    changelog_status status;

    CL_TRY(slot_send_create(db, name, plugin, error));
    while ((status = slot_poll_created(db, name, lsn, error)) == CHANGELOG_AGAIN)
        CL_TRY(server_await_input(db, error));
    return status;
}

changelog_status slot_copy(session *db, const char *name, const char *prefix,
                           char copy[SLOT_NAME_SIZE], changelog_error *error)
{
    /* A pooler makes up the process id, which may then be negative. */
    snprintf(copy, SLOT_NAME_SIZE, "%s_%u", prefix, (unsigned)PQbackendPID(db->connection));
    return server_run(db, error, "SELECT pg_copy_logical_replication_slot('%s', '%s', true)", name,
                      copy);
}

changelog_status slot_drop(session *db, const char *name, changelog_error *error)
{
    return server_run(db, error, "SELECT pg_drop_replication_slot('%s')", name);
}

changelog_status slot_advance(session *db, const char *name, uint64_t lsn, changelog_error *error)
{
    return server_run(db, error, "SELECT FROM pg_replication_slot_advance('%s', '%s')", name,
                      lsn_text(lsn_of_position(db, lsn)).text);
}

changelog_status slot_send_peek(session *db, const char *settings, const char *name, uint64_t end,
                                const plugin_options *options, changelog_error *error)
{
    CL_AUTO(cl_buffer) argument = plugin_options_as_argument(options);

    return server_send(db, error,
                       "%sCOPY (SELECT data FROM pg_logical_slot_peek_binary_changes('%s', '%s', "
                       "NULL, %s)) TO STDOUT (FORMAT binary)",
                       settings, name, lsn_text(lsn_of_position(db, end)).text, argument.text);
}
