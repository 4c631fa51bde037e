/* Writes the net effect on one leaf to the target, in a few statements over sets of rows. */
#ifndef APPLY_FLUSH_H
#define APPLY_FLUSH_H

#include "sink/apply/statement.h"

typedef struct flush_outcome {
    int64_t conflicts; /* rows that were missing, or there already */
    bool lost_a_row;   /* one was missing, and the log lacks some of its values */
} flush_outcome;

/*
 * Unless the rows are careful, this assumes that the target has exactly the source's former rows,
 * and that no two of them trade a unique value. It fails if that proves wrong. Afterwards the rows
 * can only be cleared.
 */
changelog_status flush_rows(session *db, binding *bound, net_rows *net, flush_outcome *outcome,
                            changelog_error *error);

#endif
