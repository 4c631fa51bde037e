/* The messages of PostgreSQL's streaming replication protocol. */
#ifndef SERVER_REPLICATION_H
#define SERVER_REPLICATION_H

#include "server/plugin_options.h"
#include "server/query.h"

typedef struct replication_message {
    cl_span data; /* from the plugin, and valid until the next message; empty in a keepalive */
    uint64_t lsn; /* the server has sent all up to here; 0 inside a transaction */
    bool wants_reply;
} replication_message;

/* The server leaves out the transactions that end at or before `lsn`. */
changelog_status replication_start(session *db, const char *slot, uint64_t lsn,
                                   const plugin_options *options, changelog_error *error);
/* It never waits, and gives CHANGELOG_AGAIN instead. The end of the stream is a failure. */
changelog_status replication_next(session *db, replication_message *message,
                                  changelog_error *error);
changelog_status replication_confirm(session *db, uint64_t lsn, bool ask_position,
                                     changelog_error *error);
/* Gives the server a moment to take in the last confirmation and release the slot. */
void replication_stop(session *db);

#endif
