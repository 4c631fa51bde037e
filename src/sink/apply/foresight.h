/*
 * What the log holds for a table after a change that the target has refused. The source's past need
 * not fit its present types and keys, and capture mends that with a later reload. So a leaf that
 * will be emptied can skip to there, and a column that will go needs no type.
 */
#ifndef APPLY_FORESIGHT_H
#define APPLY_FORESIGHT_H

#include "sink/subscription.h"

typedef struct change_mark {
    uint64_t lsn;
    uint64_t seq;
} change_mark;

/* Zeroed knows nothing. */
typedef struct foresight {
    cl_buffer leaves;
    uint64_t reached; /* the furthest position that it has read to */
} foresight;

change_mark change_mark_of(changelog_change change);
/* The table whose copy a change belongs to. */
uint32_t change_owner(changelog_change change, bool leaves_are_tables);

/* Reads a table's changes from `position` on. `*learned` tells whether any of that is news. */
changelog_status foresight_read(foresight *ahead, const subscription *own, uint32_t table_id,
                                uint64_t position, bool leaves_are_tables, bool *learned,
                                changelog_error *error);
void foresight_free(foresight *ahead);

/* The position at which the leaf is last emptied, if that is after `now`. Otherwise 0. */
uint64_t foresight_emptying(const foresight *ahead, uint32_t table_id, uint32_t leaf_id,
                            change_mark now);
/* Whether the leaf's column will be dropped or retyped after `lsn`. */
bool foresight_ends_column(const foresight *ahead, uint32_t table_id, uint32_t leaf_id,
                           const changelog_column *column, uint64_t lsn);

#endif
