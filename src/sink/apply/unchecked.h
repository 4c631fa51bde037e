/*
 * A constraint that is NOT VALID lets the source keep older rows that break it. The target would
 * check them as new ones when it writes them.
 */
#ifndef APPLY_UNCHECKED_H
#define APPLY_UNCHECKED_H

#include "sink/apply/target.h"

/*
 * Drops those of the table, which is named in SQL, and of its columns' domains. `restore` gets the
 * statements that add them again, in the same transaction.
 */
changelog_status unchecked_lift(target *copy, const char *table, cl_buffer *restore,
                                changelog_error *error);

#endif
