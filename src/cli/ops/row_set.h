/* Rows as fingerprints, in a hash table in scratch space. Several may have the same identity. */
#ifndef CLI_OPS_ROW_SET_H
#define CLI_OPS_ROW_SET_H

#include "ops/fingerprint.h"
#include "ops/scratch.h"

enum { MOST_COLUMNS = 1664, LONGEST_LABEL = 240 };

typedef struct stored_row {
    fingerprint identity;
    fingerprint cells[MOST_COLUMNS];
    char label[LONGEST_LABEL + 1]; /* how to name it to a person */
} stored_row;

/* Set the first two fields, and leave the others zero. A set needs no freeing. */
typedef struct row_set {
    scratch *space;
    size_t columns;
    uint64_t count;
    uint64_t buckets;
    uint64_t bucket_count;
    uint64_t drained_buckets;
} row_set;

void row_set_add(row_set *rows, const stored_row *row);
/* Removes the row with this identity into `row`; false if there is none. */
bool row_set_take(row_set *rows, fingerprint identity, stored_row *row);
/* Overwrites the cells of the row with this identity that are `given`; false if there is none. */
bool row_set_update(row_set *rows, fingerprint identity, const fingerprint *cells,
                    const bool *given);
/* Removes any row into `row`; false when none is left. No row may be added from then on. */
bool row_set_drain(row_set *rows, stored_row *row);

#endif
