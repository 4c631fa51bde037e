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
 * If the table is among the target's misfits, this detaches the partitions whose bounds are not the
 * outline's. Nothing may be committed then until the rows have reached the outline too.
 */
changelog_status partitions_loosen(target *copy, copied_table *table, changelog_error *error);
/* Attaches them again, with the outline's bounds. */
changelog_status partitions_tighten(target *copy, copied_table *table, changelog_error *error);
/*
 * Gives the partitions the outline's names and bounds, if their rows fit those. It also creates and
 * drops the empty ones, of which the log says nothing. `*is_done` is as for target_try.
 */
changelog_status partitions_follow(target *copy, copied_table *table, bool *is_done,
                                   changelog_error *error);
/* Drops a partition that a dump has left, and that the log names only in its drop. */
changelog_status partitions_drop_unseen(target *copy, copied_table *table, table_name name,
                                        changelog_error *error);

#endif
