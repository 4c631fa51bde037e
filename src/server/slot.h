/* Replication slots. Except for slot_read, a name must be one that slot_name_is_valid accepts. */
#ifndef SERVER_SLOT_H
#define SERVER_SLOT_H

#include "server/plugin_options.h"
#include "server/query.h"

enum { SLOT_NAME_SIZE = 64 };

/* Whether the server would accept the name. Such a name needs no quoting. */
bool slot_name_is_valid(const char *name);

/* Amounts and times are UNKNOWN_AMOUNT where the server has none. */
#define UNKNOWN_AMOUNT (-1)

typedef struct slot_state {
    bool exists;
    bool ours; /* it has the expected plugin, and is in the connection's database */
    bool two_phase;
    bool lost;       /* invalidated: it can never be read again */
    bool unreserved; /* the next checkpoint will invalidate it */
    int pid;         /* of the process that reads it, or 0 */
    uint64_t restart;
    uint64_t confirmed;
    uint64_t wal_end;
    int64_t lag_bytes;
    int64_t retained_bytes;
    int64_t room_bytes; /* that can be written before max_slot_wal_keep_size is reached */
    int64_t now;        /* by the server's clock */
} slot_state;

/* The end of the WAL that can be decoded, on a primary or a standby. */
#define WAL_END_SQL                                                                                \
    "(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() "                                \
    "ELSE pg_current_wal_flush_lsn() END)"
/* The server's clock, in microseconds since 2000. */
#define CLOCK_SQL "((extract(epoch FROM clock_timestamp()) - 946684800) * 1000000)::bigint"

/* A slot that does not exist is no failure. */
changelog_status slot_read(session *db, const char *name, const char *plugin, slot_state *slot,
                           changelog_error *error);

/*
 * On a replication connection, asks for a new slot, which waits for the running transactions. With
 * NULL for `name`, the slot is temporary. slot_poll_created then gives CHANGELOG_AGAIN until the
 * connection is in a transaction that sees exactly the transactions below `*lsn`.
 */
changelog_status slot_send_create(session *db, const char *name, const char *plugin,
                                  changelog_error *error);
changelog_status slot_poll_created(session *db, const char *name, uint64_t *lsn,
                                   changelog_error *error);
/* Both steps, with the wait. */
changelog_status slot_create(session *db, const char *name, const char *plugin, uint64_t *lsn,
                             changelog_error *error);

/* The copy ends with the server's process. `copy` becomes its name, which begins with `prefix`. */
changelog_status slot_copy(session *db, const char *name, const char *prefix,
                           char copy[SLOT_NAME_SIZE], changelog_error *error);
changelog_status slot_drop(session *db, const char *name, changelog_error *error);
changelog_status slot_advance(session *db, const char *name, uint64_t lsn, changelog_error *error);

/*
 * Sends a COPY of the messages of the transactions whose commit record begins before `end`, with
 * one field in each row. It does not move the slot.
 */
changelog_status slot_send_peek(session *db, const char *settings, const char *name, uint64_t end,
                                const plugin_options *options, changelog_error *error);

#endif
