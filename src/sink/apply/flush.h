/* Writes the net effect on one leaf to the target, in a few statements over sets of rows. */
#ifndef APPLY_FLUSH_H
#define APPLY_FLUSH_H

#include "sink/apply/statement.h"

typedef struct flush_outcome {
    int64_t conflicts;       /* rows that were missing, or there already */
    bool lost_a_row;         /* one was missing, and the log lacks some of its values */
    bool computes_otherwise; /* a generated column differs from the source's in a reload */
} flush_outcome;

/*
 * Unless the rows are careful, this assumes that the target has exactly the source's former rows,
 * and that no two of them trade a unique value. It fails if that proves wrong. Afterwards the rows
 * can only be cleared.
 */
changelog_status flush_rows(session *db, binding *bound, net_rows *net, flush_outcome *outcome,
                            changelog_error *error);

/*
 * Rows that are only inserted have nothing to gain from waiting. They go into a COPY that stays
 * open, so that the server stores them while the next ones are read.
 */
bool flush_can_stream(const binding *bound, const net_rows *net);
changelog_status flush_to_stream(session *db, binding *bound, const net_rows *net, bool is_open,
                                 changelog_error *error);
changelog_status flush_end_stream(session *db, binding *bound, changelog_error *error);

#endif
