/* The tables as they were at one position of the stream, through the extension's functions. */
#ifndef CLI_SERVER_SNAPSHOT_H
#define CLI_SERVER_SNAPSHOT_H

#include "server/plugin_options.h"
#include "server/problem.h"

/* The SQLSTATE for a table that DDL or TRUNCATE has changed since the snapshot. Take a new one. */
#define SNAPSHOT_OUTDATED "40001"

/*
 * Appends the quoted schema of the functions. Without the extension it makes them for this
 * session, which takes a superuser. Call it once per connection, outside a transaction.
 * It may leave an SQL connection inside one.
 */
bool snapshot_find_functions(PGconn *connection, cl_buffer *schema, problem *failure);

/*
 * On a replication connection, creates a slot and begins a transaction that sees exactly the
 * transactions below `*lsn`. It waits for those that are running. With NULL for `slot`, the slot
 * is temporary and ends with the connection.
 */
bool snapshot_begin(PGconn *connection, const char *slot, uint64_t *lsn, problem *failure);

/* Begins a transaction under a snapshot that another has exported. */
bool snapshot_join(PGconn *connection, const char *name, problem *failure);

/* Fails as copying all tables would for a bad option or a missing privilege, but reads no row. */
bool snapshot_rehearse(PGconn *connection, const char *schema, const plugin_options *options,
                       problem *failure);

/*
 * The tables that the options select, those of one reload together and its own table first. A
 * reload is of a table as the stream reports it: with partition-root, a root and all its leaves.
 */
enum { LISTED_RELOAD, LISTED_RELATION, LISTED_NAME, LISTED_BLOCKS };
PGresult *snapshot_list(PGconn *connection, const char *schema, const plugin_options *options,
                        problem *failure);

#define SNAPSHOT_LAST_BLOCK INT64_MAX

typedef struct snapshot_range {
    uint32_t relation;
    bool truncate; /* begin with the reload's truncate, in a frame of its own */
    int64_t first_block;
    int64_t end_block; /* the first that is left out */
} snapshot_range;

/* Appends a query with a row per frame. It is for server_send_for_rows. */
enum { FRAME_BYTES, FRAME_CHANGES, FRAME_BLOCKS_READ };
void snapshot_add_query(cl_buffer *sql, const char *schema, const plugin_options *options,
                        snapshot_range range);

#endif
