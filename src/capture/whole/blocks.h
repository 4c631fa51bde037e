/*
 * Rows in a row store, with neighbours packed into compressed blocks. That keeps the file small,
 * and a merge of many scattered rows writes each block once.
 *
 * Any function may give CHANGELOG_ERROR_DAMAGED.
 */
#ifndef WHOLE_BLOCKS_H
#define WHOLE_BLOCKS_H

#include "capture/whole/recent.h"
#include "state/row_store.h"

/* A block is stored under its bound, which is at least its last key and less than any later one. */
typedef struct row_block {
    uint32_t set;
    cl_buffer bound;
    cl_buffer entries; /* keys and rows in turn, by rising keys; empty if no block is held */
} row_block;

/* Zeroed is closed. Open `database` first, and use it only to commit. */
typedef struct block_store {
    row_store *database;
    row_block last_read;
    cl_buffer stored;
} block_store;

void blocks_close(block_store *store);

/* Gives CHANGELOG_END if there is none. The row lives until the next call. */
changelog_status blocks_get(block_store *store, uint32_t set, cl_span key, cl_span *row,
                            changelog_error *error);
/* Takes rows of one set, in the order of their keys. An empty row removes its key. */
changelog_status blocks_merge(block_store *store, const recent_row *const *rows, size_t count,
                              changelog_error *error);
changelog_status blocks_clear(block_store *store, uint32_t set, changelog_error *error);
/* The visitor may use the store in any way that leaves this set's rows as they are. */
changelog_status blocks_scan(block_store *store, uint32_t set, row_visitor *visit, void *context,
                             changelog_error *error);

#endif
