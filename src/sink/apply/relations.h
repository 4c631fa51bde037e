/*
 * The relation that stands for each table and leaf in the target. The log does not always know a
 * partition's bounds, so a partitioned table that apply creates is a parent, and its leaves inherit
 * from it. Rows are written to the leaves.
 */
#ifndef APPLY_RELATIONS_H
#define APPLY_RELATIONS_H

#include "common/selection.h"
#include "sink/apply/target.h"

/*
 * Gives the entry's relation its name, or adopts one that has the name. If there is neither, the
 * entry has no place afterwards, and `free_name` is the one to create it under.
 */
changelog_status relation_claim(target *copy, copied_table *entry, const char *schema,
                                const char *name, table_name *free_name, changelog_error *error);
/* Makes sure that a leaf's relation is a part of its table's, or drops it to be made anew. */
changelog_status relation_check_parent(target *copy, copied_table *leaf, bool is_adopted,
                                       changelog_error *error);
changelog_status relation_detach(target *copy, copied_table *leaf, changelog_error *error);
changelog_status relation_empty(target *copy, copied_table *entry, changelog_error *error);

/* The drop waits a moment, since after --new-source the table comes back under another id. */
void relation_doom(target *copy, copied_table *entry, const changelog_table *shape);
changelog_status relations_drop_doomed(target *copy, changelog_error *error);
/* Between batches: a table's relation leaves the name to a type that has it in the source now. */
changelog_status relation_give_way(target *copy, const char *schema, const char *name,
                                   changelog_error *error);
/* Whether the relation has had to give its name to another. */
bool relation_is_displaced(const copied_table *entry);

#endif
