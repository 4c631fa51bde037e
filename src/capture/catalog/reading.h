/* What the parts of this folder share while they make a catalog from its rows. */
#ifndef CAPTURE_CATALOG_READING_H
#define CAPTURE_CATALOG_READING_H

#include "capture/catalog/catalog.h"
#include "format/description.h"

typedef struct reading {
    PGresult *const *of; /* by catalog_query */
    cl_selection selection;
    id_list publications; /* the rows of those that the options name */
    bool under_roots;
    bool misses_rewrites;
    bool misses_origins;
    cl_buffer absent; /* a bool for each entry of exclude-columns: its table does not exist */
    cl_arena scratch; /* is reset for each table */
} reading;

/* The table's row of RELATIONS, or -1. */
int relation_row(const reading *all, uint32_t id);
cl_relation relation_at(const reading *all, int row);
/* The row of ATTRIBUTES among `columns` that has this name, or -1. `near` is where to begin. */
int attribute_named(const reading *all, row_range columns, const char *name, int near);

static inline void *scratch_array(reading *all, size_t count, size_t size)
{
    return allocated(cl_arena_zeroed(&all->scratch, count * size));
}

/* The column list that a publication has for a table. */
typedef struct column_list {
    uint32_t table_id;   /* whose columns it numbers */
    const char *numbers; /* separated by spaces; NULL for all columns */
} column_list;

/* Returns whether the named publications have the table, and fills in what they say of it. */
bool publications_select(reading *all, cl_lineage ancestry, catalog_table *table,
                         column_list *list);
bool column_list_has(const reading *all, column_list list, const char *name);

/* Fills in a table's shape, and what is left out of that. `ancestry` begins with the table. */
changelog_status describe_table(reading *all, cl_lineage ancestry, column_list list,
                                catalog_table *table, changelog_error *error);
void find_absent_tables(reading *all);

/* What older rows hold in a column of this kind. */
cl_cell read_fill(reading *all, int attribute, changelog_kind kind);

#endif
