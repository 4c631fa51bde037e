/* Sequences in the target keep up with the source's, and never go back. */
#ifndef APPLY_SEQUENCES_H
#define APPLY_SEQUENCES_H

#include "sink/apply/target.h"

/* Makes sure that a sequence, named in SQL, will not give this number or an earlier one. */
changelog_status sequence_advance(session *db, const char *sequence, int64_t number,
                                  changelog_error *error);
/* Between transactions: passes on the values and names that capture has read, and creates what is
 * missing. */
changelog_status sequences_follow(target *copy, changelog_error *error);

#endif
