/* A column of the target keeps its default through a change of type, if that can take it. */
#ifndef APPLY_DEFAULTS_H
#define APPLY_DEFAULTS_H

#include "sink/apply/target.h"

/* Both are SQL. Zeroed is none. */
typedef struct column_default {
    cl_buffer expression;
    cl_buffer constant; /* its value as a string without a type, or empty */
} column_default;

/* Drops the column's default, if it has one. */
changelog_status default_take(target *copy, copied_table *table, const char *column,
                              column_default *kept, changelog_error *error);
/* Warns if the column's new type cannot take it. */
changelog_status default_restore(target *copy, const copied_table *table, const char *column,
                                 const column_default *kept, changelog_error *error);
void column_default_free(column_default *kept);

#endif
