/* The types that users have defined. */
#ifndef APPLY_TYPES_H
#define APPLY_TYPES_H

#include "sink/apply/target.h"

/* SINK_RESTART if the source's types have changed since the target's have followed them. */
changelog_status types_check_current(const target *copy);
/* Whether apply creates types of its kind. */
static inline bool type_is_ours(const definition *type)
{
    return strchr("cdemr", (int)type->kind) != NULL;
}

/* Whether one of those has the name in the source, at the log's present position or later. */
changelog_status types_have_name(target *copy, const table_name *name, bool *answer,
                                 changelog_error *error);
/* Creates a type of the source, and those that it is built on, unless the target has it. */
changelog_status types_provide(target *copy, uint32_t id, changelog_error *error);
/*
 * Appends the type that a column is to have, and creates it if need be. A type that the source has
 * dropped since can no longer be had, so the column gets text until it goes too.
 */
changelog_status types_spell(target *copy, const changelog_column *column, cl_buffer *sql,
                             changelog_error *error);

/*
 * Makes the types that the target has follow the source's. It takes a transaction of its own, since
 * a new label cannot be used before its commit. `thorough` looks at every enum.
 */
changelog_status types_follow(target *copy, bool thorough, changelog_error *error);
/* Drops the types that the source has dropped, once nothing uses them. */
changelog_status types_drop_retired(target *copy, changelog_error *error);

#endif
