/* The log, server and slot that a command is about, and the options that name them. */
#ifndef CLI_OPS_TARGET_H
#define CLI_OPS_TARGET_H

#include "command.h"
#include "server/connection.h"
#include "server/plugin_options.h"

#define TARGET_LETTERS ":l:S:" SERVER_LETTERS
/* clang-format off */
#define TARGET_LONG_OPTIONS                                                                        \
    {"log", required_argument, NULL, 'l'}, {"slot", required_argument, NULL, 'S'},          \
    SERVER_LONG_OPTIONS
/* clang-format on */

/* All zeros names nothing. */
typedef struct target {
    server_address address;
    const char *path; /* of the log, or NULL */
    char *slot;       /* as given, or else the log's; may be NULL */
    changelog_log *log;
    plugin_options options; /* the log's */
    PGconn *connection;
} target;

/* Takes one of TARGET_LONG_OPTIONS; false for any other. */
bool target_option(target *subject, int option, char *value);
/* Reads the log's present state, also a second time. Without a log it does nothing. */
bool target_read_log(target *subject, problem *failure);
/* Connects, by default to the log's database, and refuses any other source than the log's. */
bool target_connect(target *subject, problem *failure);
/* The position up to which the log needs nothing more from its slot. */
uint64_t target_log_end(const target *subject);
/* Whether capture has yet to copy some table into the log. */
bool target_awaits_snapshot(const target *subject);
void target_free(target *subject);

/* Amounts and times are UNKNOWN_AMOUNT where the server has none. */
#define UNKNOWN_AMOUNT (-1)

typedef struct slot_state {
    bool exists;
    bool ours;       /* a slot of pg_changelog in the connection's database */
    bool lost;       /* invalidated: it can never be read again */
    bool unreserved; /* the next checkpoint will invalidate it */
    int pid;         /* of the process that reads it, or 0 */
    uint64_t confirmed;
    uint64_t wal_end;
    int64_t lag_bytes;
    int64_t retained_bytes;
    int64_t room_bytes; /* that can be written before max_slot_wal_keep_size is reached */
    int64_t now;        /* by the server's clock, in microseconds since 2000 */
} slot_state;

/* The end of the WAL that can be decoded, on a primary or a standby. */
#define WAL_END_SQL                                                                                \
    "(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() "                                \
    "ELSE pg_current_wal_flush_lsn() END)"

/* Fails if the target names no slot, but not if the server lacks it. */
bool target_read_slot(const target *subject, slot_state *slot, problem *failure);

#endif
