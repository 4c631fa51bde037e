/* Connections by the conventions of PostgreSQL's own clients. No message quotes a password. */
#ifndef SERVER_CONNECTION_H
#define SERVER_CONNECTION_H

#include "server/query.h"

/* All zeros leaves everything to the PG* variables. */
typedef struct server_address {
    char *dbname;
    const char *host;
    const char *port;
    const char *user;
    char *password; /* as it was typed, for later connections */
    /* Called at most once, if the server wants a password. NULL if nobody can be asked. */
    const char *(*ask_password)(void);
    bool asks_first; /* ask before connecting */
    /*
     * A log's positions must go on rising on a new server. So this room adds the shift to each
     * position that the server tells, and takes it from each that the server is told.
     */
    uint64_t shift;
} server_address;

/* Keeps a copy, and blanks `value` if it may hold a password, because ps shows it. */
void server_address_take_dbname(server_address *address, char *value);
void server_address_free(server_address *address);

typedef enum server_mode {
    SERVER_SQL,
    SERVER_REPLICATION /* takes replication commands, and SQL without parameters */
} server_mode;

/* `*db` is NULL on failure. The encoding is UTF-8 unless the database is SQL_ASCII. */
changelog_status server_connect(server_address *address, server_mode mode, session **db,
                                changelog_error *error);

/*
 * An SQL connection to the same server as `first`, for a quick look: a silence of `timeout_ms` ends
 * it. CHANGELOG_END if the server cannot be reached at all, and an error if it refuses.
 */
changelog_status server_connect_beside(const session *first, int64_t timeout_ms, session **db,
                                       changelog_error *error);

/* Whether the server is up, so that a failure to connect was a refusal. */
bool server_answers(const server_address *address);

#endif
