/* What publications say about a table: operations, row filters and column lists, as in pgoutput. */
#ifndef PG_CHANGELOG_PUBLICATION_H
#define PG_CHANGELOG_PUBLICATION_H

#include "plugin/row_filter.h"

#include "common/selection.h"

/* A set of changelog_op, as bits. */
typedef unsigned Operations;

#define OPERATION(op) (1U << (op))

typedef struct Published {
    Operations operations;
    RowFilter *filter;  /* NULL if all rows pass */
    Bitmapset *columns; /* attribute numbers of the stored table; NULL for all */
} Published;

/* Raises an error unless each exists now. */
void publications_check(const cl_entry *names);

/* Whether any of them has the table, given as by table_ancestry. */
bool publications_include(const cl_entry *names, List *ancestry);

/* Without names, everything is published. Only the filter goes into `memory`. */
void publications_apply(const cl_entry *names, Relation relation, List *ancestry,
                        MemoryContext memory, Published *published);

#endif
