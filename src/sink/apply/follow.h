/* Takes each change to the target: DDL at once, and rows by way of their net effect. */
#ifndef APPLY_FOLLOW_H
#define APPLY_FOLLOW_H

#include "server/plugin_options.h"
#include "sink/apply/target.h"
#include "sink/position.h"

/* Sets up the rules of a target that has none, by the options of capture. */
changelog_status follow_begin(target *copy, const plugin_options *options, changelog_error *error);
/* The target must be in a transaction, and have the change's `position`. */
changelog_status follow_change(target *copy, changelog_change change, changelog_error *error);
/* Writes all that waits. */
changelog_status follow_finish(target *copy, changelog_error *error);
/* Drops the relations that have given up their names, once the source proves not to have them. */
void follow_doom_displaced(target *copy, const sink_position *position);

#endif
