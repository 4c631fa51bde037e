/* Connections by the conventions of PostgreSQL's own clients. No message quotes a password. */
#ifndef CLI_SERVER_CONNECTION_H
#define CLI_SERVER_CONNECTION_H

#include <getopt.h>

#include "server/problem.h"

/* For a command's letters, long options and help. */
#define SERVER_LETTERS "d:h:p:U:wW"
/* clang-format off */
#define SERVER_LONG_OPTIONS                                                                        \
    {"dbname", required_argument, NULL, 'd'}, {"host", required_argument, NULL, 'h'},              \
    {"port", required_argument, NULL, 'p'}, {"username", required_argument, NULL, 'U'},            \
    {"no-password", no_argument, NULL, 'w'}, {"password", no_argument, NULL, 'W'}
/* clang-format on */
#define SERVER_HELP                                                                                \
    "Connection options:\n"                                                                        \
    "  -d, --dbname=CONNINFO       a database name, connection string or URI\n"                    \
    "  -h, --host=HOST             the server's host or socket folder\n"                           \
    "  -p, --port=PORT             the server's port\n"                                            \
    "  -U, --username=NAME         the role to connect as\n"                                       \
    "  -w, --no-password           never ask for a password\n"                                     \
    "  -W, --password              ask for a password before connecting\n"

/* All zeros leaves everything to the PG* variables. */
typedef struct server_address {
    char *dbname;
    const char *host;
    const char *port;
    const char *user;
    char *password; /* as typed at the prompt, for later connections */
    bool never_prompt;
    bool always_prompt;
} server_address;

/* Takes one of SERVER_LETTERS; false for any other. Blanks a password in `value`, which ps shows.
 */
bool server_address_option(server_address *address, int option, char *value);
void server_address_free(server_address *address);

typedef enum server_mode {
    SERVER_SQL,
    SERVER_REPLICATION /* takes replication commands, and SQL without parameters */
} server_mode;

/*
 * NULL on failure; close the result with PQfinish. The encoding is UTF-8 unless the database is
 * SQL_ASCII. Use it through server/query.h, which pins the settings and notices a dead peer.
 */
PGconn *server_connect(server_address *address, server_mode mode, problem *failure);

/*
 * An SQL connection to the same server, for a quick look: a silence of `timeout_ms` ends it. When
 * there is none, `*answers` tells a refusal from a server that cannot be reached.
 */
PGconn *server_connect_beside(PGconn *connection, int64_t timeout_ms, bool *answers,
                              problem *failure);

/* Whether the server is up, so that a failure to connect was a refusal. */
bool server_answers(const server_address *address);

#endif
