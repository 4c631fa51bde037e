/* Reading single tables from the catalog's rows. */
#ifndef CAPTURE_CATALOG_READING_H
#define CAPTURE_CATALOG_READING_H

#include "capture/catalog/catalog.h"
#include "format/description.h"

/* Zeroed can be freed. */
typedef struct reading {
    PGresult *const *of; /* by catalog_query */
    cl_selection selection;
    id_list publications; /* the rows of those that the options name */
    bool stock;           /* the stream is pgoutput's */
    bool under_roots;
    bool misses_rewrites;
    bool misses_origins;
    cl_buffer absent; /* a bool for each entry of exclude-columns: its table does not exist */
    cl_arena scratch; /* is reset for each table */
    cl_arena lists;
} reading;

/* It borrows the rows. */
changelog_status reading_open(reading *all, const catalog_rows *rows, const plugin_options *options,
                              bool stock, changelog_error *error);
void reading_free(reading *all);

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

/* A table before anything is left out of it. Zeroed can be freed. The rest lies in `scratch`. */
typedef struct full_table {
    catalog_table table; /* without a shape */
    int row;
    cl_lineage ancestry; /* it begins with the table */
    bool is_selected;

    column_list list;
    id_list filters;      /* the OIDs of the memberships whose row filters apply to inserts */
    size_t sent_as;       /* the level in the ancestry that pgoutput sends its rows under */
    bool is_via_root;     /* some publication of it has publish_via_partition_root */
    bool sends_generated; /* pgoutput does */
    id_list partitions;   /* that it stands for, and that are logged */

    cl_description description;
    cl_lineage family; /* all that it inherits from; only if exclude-columns is set */
    /* These have an entry for each column. */
    int *attributes; /* its row in the leaf */
    bool *excluded;
    bool *unsent;
    changelog_error leak; /* why exclude-columns does not fit */
    id_list hidden;       /* the numbers in the leaf of the columns that pgoutput leaves out */
} full_table;

/* Fills in the first two groups, and resets `scratch`. */
changelog_status select_table(reading *all, int row, full_table *full, changelog_error *error);
/* Fills in the rest. */
changelog_status describe_table(reading *all, full_table *full, changelog_error *error);
/* The description without what is unsent. Release it. */
changelog_status shape_table(reading *all, const full_table *full, const changelog_table **shape,
                             changelog_error *error);
void full_table_free(full_table *full);

/* Returns whether the named publications have the table, and fills in what they say of it. */
bool publications_select(reading *all, full_table *full);
bool column_list_has(const reading *all, column_list list, const char *name);
/* Makes the description of a table that stands for its partitions one of their rows. */
void describe_partitions(reading *all, full_table *full);

/* From rows as of TYPES. False if they lack the type. */
bool read_types(const PGresult *known, uint32_t id, int32_t modifier, cl_type *types);
void find_absent_tables(reading *all);

/* What older rows hold in a column of this kind. */
cl_cell read_fill(reading *all, int attribute, changelog_kind kind);

#endif
