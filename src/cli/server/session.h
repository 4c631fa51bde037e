/*
 * What is kept about each connection, and the settings that all statements run under.
 *
 * An SQL connection may lead through a pooler, which lends the server's session to an application
 * between our transactions. So the settings are made anew for each transaction, and never outlast
 * it.
 */
#ifndef CLI_SERVER_SESSION_H
#define CLI_SERVER_SESSION_H

#include "server/problem.h"

typedef struct session {
    struct session *next;
    bool replication; /* it leads to a WAL sender, which is never shared */
    bool streaming;   /* the server answers each request for its position */
    int pid;          /* of the server's process; 0 until known, and behind a pooler */
    char seen_at[64]; /* a time at which that process was ours, by the server's clock */

    /* For server/liveness.h. */
    bool may_probe;
    int64_t patience_ms;
    int64_t heard_ms;
    int64_t probed_ms; /* 0 if there was no probe in this silence */
    bool suspect;
} session;

/* It starts zeroed, and ends with the connection. */
session *session_of(PGconn *connection);
/* The list of all that are open. */
const session *session_first(void);

/* Appends statements that each end in a semicolon. `command` is "SET" or "SET LOCAL". */
void session_add_settings(PGconn *connection, const char *command, cl_buffer *sql);

#endif
