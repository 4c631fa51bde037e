/* How a leaf's columns meet those of its table in the target, whoever has made that. */
#ifndef APPLY_BINDING_H
#define APPLY_BINDING_H

#include "server/query.h"
#include "state/leaf.h"

/* Each string is SQL. */
typedef struct bound_column {
    const char *name;
    const char *type;
    const char *base_type; /* beneath all domains, and without a length */
    const char *equals;    /* the operator that its unique index serves */
    const char *sequence;  /* that numbers it, or NULL */
    size_t source;         /* its index in the description, or CHANGELOG_NO_COLUMN */
    bool is_generated;
    bool is_identity_always;
    bool fits;     /* its type is the one that the values travel as */
    bool can_copy; /* a binary COPY takes them */
    bool is_jsonb;
    bool ascends; /* its sequence does */
    bool has_numbers;
    bool is_due; /* the sequence has yet to pass the furthest of them */
    int64_t furthest;
} bound_column;

/* Zeroed is none. */
typedef struct binding {
    const char *table;
    const char *only; /* what goes before it to leave out the tables that inherit from it */
    size_t count;
    bound_column *columns;
    bound_column **by_source;
    bool has_deferrable_key;
    bool has_generated;          /* columns that the log has values for */
    bool has_unique_index;       /* or an exclusion constraint */
    bool has_other_unique_index; /* one that rows with different keys can trip */
    cl_arena strings;
} binding;

/* Whether the log has a value for it that the target takes. */
static inline bool is_written(const bound_column *column)
{
    return column->source != CHANGELOG_NO_COLUMN && !column->is_generated;
}

/* `table` is its name in SQL. */
changelog_status binding_open(binding *bound, session *db, const char *table,
                              const changelog_table *shape, changelog_error *error);
void binding_free(binding *bound);

#endif
