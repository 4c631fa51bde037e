/*
 * The links between the target's tables: what each inherits from, and the bounds of partitions. The
 * log's changes do not show them, so they follow the outline at the end of a transaction.
 */
#ifndef APPLY_LINKS_H
#define APPLY_LINKS_H

#include "sink/apply/target.h"
#include "sink/position.h"

/*
 * The log alters each table of a family on its own, which the server does not allow. So a table
 * leaves its parents and children before any DDL, until links_follow.
 */
changelog_status links_release(target *copy, copied_table *table, changelog_error *error);
/* The same before a drop. `parents` is SQL for a list of OIDs. */
changelog_status links_release_children(target *copy, const char *parents, changelog_error *error);

/* `is_current` says that the target is not behind the outline. */
bool links_are_due(target *copy, bool is_current);
/* No rows may be waiting. */
changelog_status links_follow(target *copy, const sink_position *position, bool is_current,
                              changelog_error *error);

#endif
