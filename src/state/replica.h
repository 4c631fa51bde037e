/*
 * A copy that keeps a fingerprint of each value, which is enough to compare it with the source. Its
 * rows are in a temporary row store.
 */
#ifndef STATE_REPLICA_H
#define STATE_REPLICA_H

#include "common/program/id_list.h"
#include "state/effects.h"
#include "state/fingerprint.h"
#include "state/row_label.h"
#include "state/row_store.h"

enum { MOST_COLUMNS = 1664 };

typedef struct replica_row {
    uint64_t copies; /* a leaf without a key may hold equal rows */
    fingerprint cells[MOST_COLUMNS];
    row_label label;
} replica_row;

typedef struct replica_leaf {
    leaf_entry base;
    int64_t set;        /* in the store; 0 until it has had a row */
    const char *defect; /* why its rows cannot be told, or NULL */
} replica_leaf;

/* Zeroed can be freed. It must not be moved once it is open. */
typedef struct replica {
    effects rules;
    row_store *store;
    int64_t last_set;
    fingerprinter prints;
    id_list wanted;       /* the only tables whose rows it keeps; empty for all */
    cl_buffer key, bytes; /* working space */
} replica;

/* Then configure `rules`, and pass the changes to effects_apply. */
changelog_status replica_open(replica *copy, int64_t memory, changelog_error *error);
void replica_free(replica *copy);
bool replica_wants(const replica *copy, uint32_t table_id);

/* Fills in a cell for each column of a change's new row. */
void replica_fingerprint(replica *copy, const layout *columns, changelog_change change,
                         fingerprint *cells);
/* Takes out one row that has the identity of `cells`, or gives CHANGELOG_END. */
changelog_status replica_take(replica *copy, replica_leaf *part, const fingerprint *cells,
                              replica_row *row, changelog_error *error);

typedef changelog_status replica_visitor(void *context, replica_row *row, changelog_error *error);
changelog_status replica_scan(replica *copy, const replica_leaf *part, replica_visitor *visit,
                              void *context, changelog_error *error);

#endif
