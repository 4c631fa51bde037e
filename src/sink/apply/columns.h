/* The columns and keys of the target's tables follow the descriptions. */
#ifndef APPLY_COLUMNS_H
#define APPLY_COLUMNS_H

#include "sink/apply/target.h"

/* These two work on the leaf's table, by the leaf's description. */
changelog_status columns_create_table(target *copy, copied_table *leaf, const table_name *name,
                                      changelog_error *error);
changelog_status columns_follow(target *copy, copied_table *leaf, changelog_error *error);
/* Gives the leaf's own rows the values of the columns that it has gained. */
changelog_status columns_fill(target *copy, copied_table *leaf, changelog_error *error);

/* Gives the leaf's relation its keys, and takes away the constraints that the source has dropped.
 */
changelog_status keys_follow(target *copy, copied_table *leaf, changelog_error *error);

#endif
