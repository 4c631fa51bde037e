/*
 * A column's new type makes the server check its foreign keys again. That fails while one of the
 * two tables is emptied for a reload, or has its new type before the other. So apply lifts such a
 * key, keeps it in changelog.foreign_keys, and puts it back once both tables fit it.
 */
#ifndef APPLY_FOREIGN_KEYS_H
#define APPLY_FOREIGN_KEYS_H

#include "sink/apply/target.h"
#include "sink/position.h"

/* Lifts the keys between copied tables that have the column on either side. */
changelog_status foreign_keys_lift(target *copy, const copied_table *table, const char *column,
                                   changelog_error *error);
/* Before a commit. `is_current` tells whether the target has all that capture has seen. */
changelog_status foreign_keys_restore(target *copy, const sink_position *position, bool is_current,
                                      changelog_error *error);

#endif
