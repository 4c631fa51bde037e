/* The messages of PostgreSQL's streaming replication protocol. */
#ifndef CLI_CAPTURE_PROTOCOL_H
#define CLI_CAPTURE_PROTOCOL_H

#include "server/plugin_options.h"
#include "server/problem.h"

typedef struct message {
    char *memory;      /* for PQfreemem; NULL if no whole message has arrived */
    const char *frame; /* NULL in a keepalive */
    size_t size;
    uint64_t lsn; /* the server has sent all up to here; 0 inside a transaction */
    bool wants_reply;
} message;

/* The server leaves out the transactions that end at or before `lsn`. */
bool protocol_start(PGconn *connection, const char *slot, uint64_t lsn,
                    const plugin_options *options, problem *failure);
/* Takes a message from what libpq has read. It never waits. */
bool protocol_next(PGconn *connection, message *received, problem *failure);
bool protocol_confirm(PGconn *connection, uint64_t lsn, bool ask_position, problem *failure);
/* Gives the server a moment to take in the last confirmation and release the slot. */
void protocol_stop(PGconn *connection);

#endif
