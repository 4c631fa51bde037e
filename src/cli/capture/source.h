/* Which server and database a connection leads to, and whether they are the log's. */
#ifndef CLI_CAPTURE_SOURCE_H
#define CLI_CAPTURE_SOURCE_H

#include "capture/capture.h"

typedef struct source {
    char system[24];
    char database[256];
    char version[128];
    char encoding[32];
    uint32_t timeline;
    uint64_t flushed;
    bool standby;
} source;

/* All take a replication connection. */
bool source_identify(PGconn *connection, source *server, problem *failure);

/* `system` and `database` are the log's, or NULL if it has none yet. */
bool source_check_identity(const source *server, const char *log, const char *system,
                           const char *database, problem *failure);

/* Checks the identity, and that the server's history includes all up to `position`. */
bool source_check(capture *run, PGconn *connection, const source *server, uint64_t position);

/*
 * Each further connection may lead elsewhere, after a failover or through a list of hosts. Unless
 * it has the source and timeline that were checked, this fails, so that the checks begin again.
 */
bool source_check_again(capture *run, PGconn *connection);

/* A position that the stream will reach, and that lies after every commit so far. */
bool source_present_position(PGconn *connection, const source *server, uint64_t *lsn,
                             problem *failure);

#endif
