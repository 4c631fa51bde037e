/* One table's live rows against a replica's, and the verdict. */
#ifndef CAPTURE_COMPARISON_H
#define CAPTURE_COMPARISON_H

#include "state/replica.h"

typedef enum verdict { VERDICT_MATCH, VERDICT_DIFFERENT, VERDICT_UNVERIFIED, VERDICTS } verdict;

/* Set the first four fields, and leave the others zero. */
typedef struct comparison {
    replica *copy;
    const leaf_entry *table;
    const char *no_beginning; /* why rows may be older than the log; NULL for a target */
    uint64_t most_keys;

    uint64_t equal;
    uint64_t different;
    uint64_t missing;
    uint64_t extra;
    uint64_t older;        /* missing, but the log never claimed to have them */
    uint64_t partly_known; /* equal in the columns whose values the log has */
    bool only_watched;
    const layout *scanned; /* of the leaf whose remaining rows are being counted */
    cl_buffer unknown_column;
    cl_buffer keys;
} comparison;

/* Takes a live row, and removes its counterpart from the replica. */
changelog_status comparison_visit(void *context, changelog_change change, changelog_error *error);
/* After the last live row, counts those that are left in the replica. */
changelog_status comparison_finish(comparison *state, changelog_error *error);
/* Appends the outcome as lines. `obstacle` is why the table could not be read, or NULL. */
verdict comparison_verdict(comparison *state, const char *name, const char *obstacle,
                           cl_buffer *out);
void comparison_free(comparison *state);

#endif
