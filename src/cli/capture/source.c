#include "capture/source.h"

#include <stdio.h>
#include <stdlib.h>

#include "capture/notes.h"
#include "server/query.h"

static void copy_text(char *field, size_t size, const char *text)
{
    snprintf(field, size, "%s", text ? text : "");
}

bool source_identify(PGconn *connection, source *server, problem *failure)
{
    /* In this order a promotion in between leaves `standby` set, so the timeline is watched. */
    PGresult *state =
        server_query(connection, failure, "SELECT pg_is_in_recovery(), current_database()");
    PGresult *identity = state ? server_query(connection, failure, "IDENTIFY_SYSTEM") : NULL;
    bool identified = identity != NULL;

    if (identified) {
        copy_text(server->system, sizeof(server->system), PQgetvalue(identity, 0, 0));
        copy_text(server->database, sizeof(server->database), PQgetvalue(state, 0, 1));
        copy_text(server->version, sizeof(server->version),
                  PQparameterStatus(connection, "server_version"));
        copy_text(server->encoding, sizeof(server->encoding),
                  PQparameterStatus(connection, "server_encoding"));
        server->timeline = (uint32_t)result_number(identity, 0, 1);
        server->flushed = result_lsn(identity, 0, 2);
        server->standby = result_flag(state, 0, 0);
    }
    PQclear(identity);
    PQclear(state);
    return identified;
}

bool source_check_identity(const source *server, const char *log, const char *system,
                           const char *database, problem *failure)
{
    if (system != NULL && strcmp(system, server->system) != 0) {
        problem_set(failure,
                    "the log \"%s\" is of another cluster: its system identifier is %s, and the "
                    "server's is %s",
                    log, system, server->system);
        return problem_hint(failure, "Connect to the log's cluster. After pg_upgrade or a dump and "
                                     "restore, capture into a new log folder.");
    }
    if (database != NULL && strcmp(database, server->database) != 0) {
        problem_set(failure, "the log \"%s\" is of database \"%s\", not \"%s\"", log, database,
                    server->database);
        return problem_hint(failure, "Connect to the log's database, or capture this one into a "
                                     "new log folder.");
    }
    return true;
}

/* Each line of a history is a timeline and the position where the next left it. 0 if not there. */
static uint64_t end_of_timeline(const char *history, uint32_t timeline)
{
    for (const char *line = history; line != NULL; line = strchr(line + 1, '\n')) {
        char *rest;

        if (strtoul(line, &rest, 10) == timeline)
            return lsn_from_text(rest);
    }
    return 0;
}

static bool refuse_history(capture *run)
{
    return problem_hint(&run->failure,
                        "The log may hold changes that this server has lost. Connect to the "
                        "server that has them, or capture into a new log folder and rebuild the "
                        "consumers from it.");
}

static bool check_timeline(capture *run, PGconn *connection, const source *server,
                           uint32_t timeline, uint64_t position)
{
    uint64_t end = 0;

    if (server->timeline > timeline) {
        PGresult *history =
            server_query(connection, &run->failure, "TIMELINE_HISTORY %u", server->timeline);

        if (history == NULL)
            return false;
        end = end_of_timeline(PQgetvalue(history, 0, 1), timeline);
        PQclear(history);
    }
    if (end >= position)
        return true;
    if (end == 0)
        problem_set(&run->failure,
                    "the log is of timeline %u, which is not in the history of the server's "
                    "timeline %u",
                    timeline, server->timeline);
    else
        problem_set(&run->failure,
                    "the log reaches " LSN_FORMAT " on timeline %u, but the server left that "
                    "timeline at " LSN_FORMAT,
                    LSN_PARTS(position), timeline, LSN_PARTS(end));
    return refuse_history(run);
}

bool source_check(capture *run, PGconn *connection, const source *server, uint64_t position)
{
    const char *noted = note(run, NOTE_TIMELINE);
    uint32_t timeline = noted ? (uint32_t)strtoul(noted, NULL, 10) : server->timeline;

    if (position == 0)
        return true;
    if (!source_check_identity(server, run->log, note(run, NOTE_SYSTEM), note(run, NOTE_DATABASE),
                               &run->failure))
        return false;
    if (timeline != server->timeline &&
        !check_timeline(run, connection, server, timeline, position))
        return false;
    if (position <= server->flushed)
        return true;
    problem_set(&run->failure,
                "the log reaches " LSN_FORMAT ", but the server's WAL ends at " LSN_FORMAT,
                LSN_PARTS(position), LSN_PARTS(server->flushed));
    /* A standby may yet catch up. */
    run->failure.transient = server->standby;
    return refuse_history(run);
}

bool source_check_again(capture *run, PGconn *connection)
{
    source server;

    if (!source_identify(connection, &server, &run->failure))
        return false;
    if (strcmp(server.system, note(run, NOTE_SYSTEM)) == 0 &&
        strcmp(server.database, note(run, NOTE_DATABASE)) == 0 &&
        server.timeline == strtoul(note(run, NOTE_TIMELINE), NULL, 10))
        return true;
    problem_set(&run->failure, "a second connection led to another server or timeline");
    run->failure.transient = true;
    return false;
}

/*
 * An asynchronous commit may not be flushed yet, and the stream has only what is. Taking a
 * transaction id puts a commit record behind it, which the server flushes soon.
 */
bool source_present_position(PGconn *connection, const source *server, uint64_t *lsn,
                             problem *failure)
{
    PGresult *result = server_query(
        connection, failure, "%s",
        server->standby ? "SELECT pg_last_wal_replay_lsn()"
                        : "SELECT lsn, CASE WHEN lsn > pg_current_wal_flush_lsn() THEN "
                          "pg_current_xact_id() END FROM pg_current_wal_insert_lsn() AS lsn");

    if (result == NULL)
        return false;
    *lsn = result_lsn(result, 0, 0);
    PQclear(result);
    return true;
}
