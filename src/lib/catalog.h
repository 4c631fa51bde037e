/* The tables that a stream has described, each with what the reader's filters make of it. */
#ifndef CL_CATALOG_H
#define CL_CATALOG_H

#include "common/error.h"
#include "lib/objects.h"

/* Hides more than the lists can say. Either function may be NULL. */
typedef struct cl_guard {
    /* It sees each description that the lists want, first. It may set a flag for each column. */
    changelog_status (*describe)(void *context, const changelog_table *table, bool *hidden,
                                 changelog_error *error);
    bool (*hides_table)(void *context, cl_lineage lineage);
    void *context;
} cl_guard;

typedef struct cl_filters {
    cl_selection selection;
    const cl_entry *only_tables; /* if it is set, a table must also be in this list */
    bool drop_messages;
    bool drop_contexts;
    /* If it is set, rows of other tables come without their values and bitmaps. */
    bool (*needs_values)(const changelog_table *table, void *context);
    void *needs_context;
    cl_guard guard;
    changelog_warning_handler *warn;
    void *warn_context;
} cl_filters;

bool cl_filters_want(const cl_filters *filters, cl_lineage lineage);
/* The description as the filters show it, or NULL. Release it. */
changelog_status cl_filters_show(const cl_filters *filters, const changelog_table *table,
                                 const changelog_table **shown, changelog_error *error);

typedef struct cl_catalog_entry {
    const changelog_table *sent;
    const changelog_table *shown; /* without excluded columns; NULL if the table is filtered out */
    size_t *sent_column;          /* for each shown column; NULL if none is excluded */
    bool *watched;                /* for each shown column; NULL if all updates are wanted */
} cl_catalog_entry;

/* Zeroed is empty. */
typedef struct cl_catalog {
    cl_buffer entries; /* those beyond `count` are forgotten, but kept in case they come again */
    size_t count;
} cl_catalog;

void cl_catalog_free(cl_catalog *catalog);
/* Reads a [ref, description] pair. Damage is a fault of the cursor; an error is a filter's. */
changelog_status cl_catalog_define(cl_catalog *catalog, cl_cursor *in, const cl_filters *filters,
                                   changelog_error *error);

static inline const cl_catalog_entry *cl_catalog_find(const cl_catalog *catalog, size_t ref)
{
    return ref < catalog->count ? (const cl_catalog_entry *)catalog->entries.data + ref : NULL;
}

#endif
