#include "server/identity.h"

#include <stdlib.h>

#include "server/slot.h"

#define STARTED_SQL "extract(epoch FROM pg_postmaster_start_time())"

changelog_status server_identify(session *db, server_identity *server, changelog_error *error)
{
    AUTO_RESULT *state = NULL;
    AUTO_RESULT *system = NULL;

    /* In this order a promotion in between leaves `standby` set, so the timeline is watched. */
    CL_TRY(server_query(db, &state, error,
                        "SELECT pg_is_in_recovery(), current_database(), " STARTED_SQL));
    CL_TRY(server_query(db, &system, error, "IDENTIFY_SYSTEM"));
    TEXT_COPY(server->system, PQgetvalue(system, 0, 0));
    TEXT_COPY(server->database, PQgetvalue(state, 0, 1));
    TEXT_COPY(server->version, PQparameterStatus(db->connection, "server_version"));
    TEXT_COPY(server->encoding, PQparameterStatus(db->connection, "server_encoding"));
    TEXT_COPY(server->started, PQgetvalue(state, 0, 2));
    server->timeline = result_id(system, 0, 1);
    server->flushed = result_position(db, system, 0, 2);
    server->standby = result_flag(state, 0, 0);
    return CHANGELOG_OK;
}

changelog_status server_check_same(session *db, const server_identity *server,
                                   changelog_error *error)
{
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(db, &found, error, "SELECT current_database(), " STARTED_SQL));
    if (strcmp(PQgetvalue(found, 0, 0), server->database) == 0 &&
        strcmp(PQgetvalue(found, 0, 1), server->started) == 0)
        return CHANGELOG_OK;
    return cl_fail_transient(error, "a second connection led to another server");
}

/* Each line of a history is a timeline and the position where the next one left it. */
changelog_status server_timeline_end(session *db, const server_identity *server, uint32_t timeline,
                                     uint64_t *end, changelog_error *error)
{
    AUTO_RESULT *history = NULL;

    *end = 0;
    if (server->timeline <= timeline)
        return CHANGELOG_OK;
    CL_TRY(server_query(db, &history, error, "TIMELINE_HISTORY %u", server->timeline));
    for (char *line = PQgetvalue(history, 0, 1); line && *end == 0; line = strchr(line + 1, '\n')) {
        char *rest;

        if (strtoul(line, &rest, 10) == timeline)
            *end = position_of_lsn(db, lsn_from_text(rest));
    }
    return CHANGELOG_OK;
}

/*
 * An asynchronous commit may not be flushed yet, and the stream has only what is. Taking a
 * transaction id puts a commit record behind it, which the server flushes soon.
 */
changelog_status server_present_position(session *db, const server_identity *server, uint64_t *lsn,
                                         changelog_error *error)
{
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(db, &found, error, "%s",
                        server->standby
                            ? "SELECT " WAL_END_SQL
                            : "SELECT lsn, CASE WHEN lsn > pg_current_wal_flush_lsn() THEN "
                              "pg_current_xact_id() END FROM pg_current_wal_insert_lsn() AS lsn"));
    *lsn = result_position(db, found, 0, 0);
    return CHANGELOG_OK;
}
