/* Evaluates the row filters of publications. */
#ifndef PG_CHANGELOG_ROW_FILTER_H
#define PG_CHANGELOG_ROW_FILTER_H

#include "plugin/compat.h"

#include "changelog.h"

/* Inserts, updates and deletes each have their own. */
#define FILTERED_OPERATIONS (CHANGELOG_DELETE + 1)

typedef struct RowFilter RowFilter;

/* NULL if every expression is. Deleting `memory` frees it. */
RowFilter *row_filter_create(Expr *const expressions[FILTERED_OPERATIONS], TupleDesc stored,
                             MemoryContext memory);
bool row_filter_passes(RowFilter *filter, changelog_op op, const Datum *values, const bool *nulls);

#endif
