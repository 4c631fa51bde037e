/*
 * A description in the making. It has three witnesses: the announcement, which alone is of the
 * right moment; the log's former description, which is older; and the catalog, which is newer.
 */
#ifndef PGOUTPUT_DRAFT_H
#define PGOUTPUT_DRAFT_H

#include "capture/pgoutput/table.h"

typedef struct table_draft {
    inquiry *ask;
    const announcement *said;
    const cl_description *former; /* NULL if there is none under the same table */
    const full_table *now;        /* NULL if the table is gone */
    const table_traits *traits;   /* of the last look; never NULL */
    cl_arena *memory;

    cl_description description; /* with excluded columns; set all but the columns and keys first */
    size_t *sources;
    bool is_sure; /* which column is which */
} table_draft;

/*
 * Adds the columns, and a formula to `made` for each that must be computed. If it is sure of them,
 * it brings `known` up to date.
 */
changelog_status draft_columns(table_draft *draft, numbering *known, bool may_be_sure,
                               translation *made, changelog_error *error);
void draft_keys(table_draft *draft);

/* The index of a column, or CHANGELOG_NO_COLUMN. `description` may be NULL. */
size_t column_with_id(const cl_description *description, int32_t id);
/* The index in the catalog's description of the column with this number in the leaf, or the same.
 */
size_t column_with_number(const table_draft *draft, uint32_t number);

#endif
