/* Which tables and partitions have rows in the store, and what DDL does to those rows. */
#ifndef WHOLE_LEAVES_H
#define WHOLE_LEAVES_H

#include "capture/pgoutput/options.h"
#include "capture/whole/store.h"
#include "format/row.h"
#include "lib/objects.h"
#include "state/effects.h"

typedef struct kept_leaf {
    leaf_entry base;
    uint32_t set;        /* 0 until it has had a row */
    int32_t last_column; /* the highest id that a row of the set may have */
    cl_buffer fills;     /* a row of what older rows hold in added columns */

    /* These follow from its description. */
    const changelog_table *shown; /* as the log describes it */
    bool is_kept;
    cl_row_rules rules;
    cl_buffer roles;
} kept_leaf;

/* Set the first group, and leave the rest zero. It must not be moved once it is open. */
typedef struct kept_leaves {
    const cl_entry *list;
    const stock_options *options;
    bool stock; /* the stream is pgoutput's */

    kept_store store;
    effects rules;
    cl_buffer key, row; /* working space */
} kept_leaves;

/* The arguments are those of kept_store_open. */
changelog_status kept_leaves_open(kept_leaves *all, const char *path, journal_range log,
                                  changelog_error *error);
void kept_leaves_close(kept_leaves *all);
/* Forgets the tables that were dropped. */
void kept_leaves_sweep(kept_leaves *all);

/* Applies all of a change but its row. `*leaf` becomes the one that it describes, or NULL. */
changelog_status kept_leaves_follow(kept_leaves *all, changelog_change change, kept_leaf **leaf,
                                    changelog_error *error);
/* Drops its rows, which can no longer be trusted. */
changelog_status kept_leaf_forget(kept_leaves *all, kept_leaf *leaf, changelog_error *error);

/*
 * These take a cell for each column, of which the first two need only the key's. Reading gives
 * CHANGELOG_END unless it knows every value; the strings live until the next call of any of them.
 */
changelog_status kept_leaf_read(kept_leaves *all, const kept_leaf *leaf, const cl_cell *key,
                                cl_cell *row, changelog_error *error);
changelog_status kept_leaf_remove(kept_leaves *all, const kept_leaf *leaf, const cl_cell *key,
                                  changelog_error *error);
changelog_status kept_leaf_write(kept_leaves *all, kept_leaf *leaf, const cl_cell *row,
                                 changelog_error *error);

#endif
