/* The writer's side of a log's files: creating and recovering them, appending, and syncing. */
#ifndef CL_STORE_H
#define CL_STORE_H

#include "lib/log/segment.h"

typedef struct cl_store {
    cl_folder log;
    int lock_fd;
    int durable_fd;
    cl_durable durable; /* as on disk */
    cl_durable next;    /* as the next sync will leave it: up to the last whole transaction */
    cl_pairs notes;
    bool notes_changed;

    int fd; /* of the last segment */
    cl_label label;
    uint64_t written; /* bytes that are in that file */
    cl_buffer waiting;
    uint64_t last_offset; /* of its last whole transaction; 0 if unknown */
    int64_t last_time;
} cl_store;

/* Close it after a failure too. */
changelog_status cl_store_open(cl_store *store, const char *path, changelog_error *error);
void cl_store_close(cl_store *store);

static inline uint64_t cl_store_size(const cl_store *store)
{
    return store->written + store->waiting.size;
}

changelog_status cl_store_append(cl_store *store, cl_span bytes, changelog_error *error);
/* Passes what is waiting to the file, without syncing. */
changelog_status cl_store_flush(cl_store *store, changelog_error *error);
/* What has been appended since the last call is a whole transaction. */
void cl_store_commit(cl_store *store, uint64_t lsn, int64_t time);
/* Counts a whole transaction whose bytes are held back. No sync or roll may come before they do. */
void cl_store_promise(cl_store *store, uint64_t lsn, int64_t time);
/* Appends all that was promised. */
changelog_status cl_store_fulfil(cl_store *store, cl_span bytes, changelog_error *error);
/* Takes back what has been appended since the last whole transaction. */
changelog_status cl_store_discard(cl_store *store, changelog_error *error);
/* Begins a new segment, between transactions. The current one must hold some. */
changelog_status cl_store_roll(cl_store *store, changelog_error *error);
bool cl_store_is_synced(const cl_store *store);
changelog_status cl_store_sync(cl_store *store, changelog_error *error);

#endif
