/*
 * The partitions of a table that is partitioned in the target too. Their bounds are those of the
 * outline, which may be ahead of the rows and of the other partitions.
 */
#ifndef APPLY_PARTITIONS_H
#define APPLY_PARTITIONS_H

#include "sink/apply/target.h"

/* The leaf stays without a place if the target needs bounds that the source no longer has. */
changelog_status partitions_create(target *copy, copied_table *leaf, const table_name *name,
                                   changelog_error *error);
/*
 * If the table is among the target's misfits, this takes its partitions ahead to the outline. Rows
 * outside their new bounds go now, and nothing is committed until the log has deleted them too.
 */
changelog_status partitions_make_fit(target *copy, copied_table *table, changelog_error *error);
/*
 * Gives the partitions the outline's bounds, if their rows fit those. It also creates and drops the
 * empty ones, of which the log says nothing. `*is_done` is as for target_try.
 */
changelog_status partitions_follow(target *copy, copied_table *table, bool *is_done,
                                   changelog_error *error);

#endif
