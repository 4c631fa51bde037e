/*
 * One connection to the server, and the settings that all of its statements run under.
 *
 * An SQL connection may lead through a pooler, which lends the server's process to an application
 * between our transactions. So the settings are made anew for each transaction, and never outlast
 * it.
 */
#ifndef SERVER_SESSION_H
#define SERVER_SESSION_H

#include <libpq-fe.h>

#include "common/program/text.h"

typedef struct session {
    PGconn *connection;
    struct session *next;
    bool replication; /* it leads to a WAL sender, which is never shared */
    uint64_t shift;   /* as in server_address */
    bool streaming;   /* the server answers each request for its position */
    int pid;          /* of the server's process; 0 until known, and behind a pooler */
    char seen_at[64]; /* a time at which that process was ours, by the server's clock */

    /* The state of the last statement, for server/query.h. */
    char sqlstate[6]; /* "" unless the server refused the statement and kept the connection */
    PGresult *result;
    bool copying;
    char *row; /* the last one of a COPY, which the caller is reading */

    /* For server/liveness.h. */
    bool may_probe;
    int64_t patience_ms;
    int64_t heard_ms;
    int64_t probed_ms; /* 0 if there was no probe in this silence */
    bool suspect;
    bool cut_off;
} session;

/* Takes over the connection. */
session *session_new(PGconn *connection);
/* Cancels a running statement, closes the session if there is one, and sets `*db` to NULL. */
void session_close(session **db);
/* Closes an idle session, and waits briefly until its WAL sender and temporary slots are free. */
void session_close_and_wait(session **db);
#define AUTO_SESSION __attribute__((cleanup(session_close))) session

/* The list of all that are open. */
const session *session_first(void);
/* Closes the socket without a word, so that whatever else is tried fails at once. */
void session_cut_off(session *db);
/* Asks the server to end the statement that is running, if there is one. */
void session_cancel(const session *db);

/* Appends statements that each end in a semicolon. `command` is "SET" or "SET LOCAL". */
void session_add_settings(const session *db, const char *command, cl_buffer *sql);

/*
 * Describes the failure in `result`, or that of the connection for NULL. It is CL_ERROR_BUSY for a
 * slot in use, CL_ERROR_TRANSIENT if it may pass by itself, and otherwise CL_ERROR_REFUSED.
 */
changelog_status session_fail(session *db, const PGresult *result, changelog_error *error);
/* Whether the server closes the connection after this error. */
bool result_ends_session(const PGresult *result);

#define UNDEFINED_FILE "58P01"
#define UNDEFINED_SCHEMA "3F000"
#define UNDEFINED_TABLE "42P01"
#define UNDEFINED_COLUMN "42703"
#define UNDEFINED_OBJECT "42704"
#define INSUFFICIENT_PRIVILEGE "42501"
#define NOT_SUPPORTED "0A000"
#define INVALID_PARAMETER "22023"
#define NOT_IN_PREREQUISITE_STATE "55000"
#define QUERY_CANCELED "57014"
#define SYNTAX_ERROR "42601"

static inline bool session_failed_with(const session *db, const char *sqlstate)
{
    return db != NULL && strcmp(db->sqlstate, sqlstate) == 0;
}

#endif
