/* Turns the texts of a row into a change, by the rules in format/row.h. */
#ifndef PGOUTPUT_ROW_H
#define PGOUTPUT_ROW_H

#include "capture/pgoutput/table.h"
#include "compose/composer.h"

/* Room for one row at a time. Zeroed is ready. */
typedef struct row_workspace {
    cl_row_space cells;
    cl_arena strings;
} row_workspace;

/* Adds the change unless watch-columns drops it. It may replace the shape in `made`. */
changelog_status row_add(row_workspace *work, translation *made, changelog_op op, wire_row *old,
                         wire_row *new, composer *out, changelog_error *error);

#endif
