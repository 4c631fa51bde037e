/*
 * Rows on disk, in SQLite. A row is any bytes, under a key that is any bytes, in a numbered set.
 * Rows with neighbouring keys are stored together, so access in the order of the keys is fastest.
 */
#ifndef STATE_ROW_STORE_H
#define STATE_ROW_STORE_H

#include "common/error.h"
#include "common/memory.h"

typedef struct row_store row_store;

/*
 * Opens or creates a private file, and keeps up to `memory` bytes of it in memory. For NULL the
 * file is in $TMPDIR, and has no name.
 */
changelog_status row_store_open(const char *path, int64_t memory, row_store **store,
                                changelog_error *error);
/* Makes all changes since the last commit durable, as one. */
changelog_status row_store_commit(row_store *store, changelog_error *error);
/* Drops what was not committed. It accepts NULL. */
void row_store_close(row_store *store);

/* Replaces the contents of `row`, or gives CHANGELOG_END if there is none. */
changelog_status row_store_get(row_store *store, int64_t set, cl_span key, cl_buffer *row,
                               changelog_error *error);
/* The same for the first row whose key is not less than `from`, and for that key. */
changelog_status row_store_seek(row_store *store, int64_t set, cl_span from, cl_buffer *key,
                                cl_buffer *row, changelog_error *error);
/* Replaces any row with that key. */
changelog_status row_store_put(row_store *store, int64_t set, cl_span key, cl_span row,
                               changelog_error *error);
changelog_status row_store_remove(row_store *store, int64_t set, cl_span key,
                                  changelog_error *error);
changelog_status row_store_clear(row_store *store, int64_t set, changelog_error *error);

/* A visitor may change other sets, but may not scan. */
typedef changelog_status row_visitor(void *context, cl_span row, changelog_error *error);
/* Visits a set's rows in the order of their keys. */
changelog_status row_store_scan(row_store *store, int64_t set, row_visitor *visit, void *context,
                                changelog_error *error);

#endif
