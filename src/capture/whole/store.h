/*
 * A row store that is at the same transaction as the log after any crash. Changes go to a journal
 * and stay in memory, and reach the database in large, sorted batches.
 *
 * Any function may give CHANGELOG_ERROR_DAMAGED, and then only kept_store_remove helps.
 */
#ifndef WHOLE_STORE_H
#define WHOLE_STORE_H

#include "capture/whole/blocks.h"
#include "capture/whole/journal.h"
#include "common/program/id_list.h"

/* The caller's own set, which always exists. */
enum { FIRST_SET = 1 };
#define LARGEST_KEPT_ROW ((size_t)512 << 20)

/* Zeroed is closed. It must not be moved once it is open. */
typedef struct kept_store {
    block_store blocks;
    journal changes;
    recent_rows recent;
    id_list cleared; /* sets that `recent` may still have rows of */
    uint32_t last_set;
    bool spilled; /* the database has changes that are not committed */
} kept_store;

/* `log.after` is the log's last transaction, and `log.through` how far it is complete. */
changelog_status kept_store_open(kept_store *store, const char *path, journal_range log,
                                 changelog_error *error);
void kept_store_close(kept_store *store);
/* These two take the path of the log. The size is 0 if it has no store. */
changelog_status kept_store_remove(const char *path, changelog_error *error);
int64_t kept_store_size(const char *path);

/* Gives CHANGELOG_END if there is none. The row lives until the next call. */
changelog_status kept_get(kept_store *store, uint32_t set, cl_span key, cl_span *row,
                          changelog_error *error);
/* An empty row removes it. The key must not be empty. */
changelog_status kept_put(kept_store *store, uint32_t set, cl_span key, cl_span row,
                          changelog_error *error);
changelog_status kept_new_set(kept_store *store, uint32_t *set, changelog_error *error);
changelog_status kept_drop_set(kept_store *store, uint32_t set, changelog_error *error);
/* The visitor may change other sets. */
changelog_status kept_scan(kept_store *store, uint32_t set, row_visitor *visit, void *context,
                           changelog_error *error);

/* Empties the journal if it is large. The log must durably have all that the store has. */
changelog_status kept_store_settle(kept_store *store, changelog_error *error);

#endif
