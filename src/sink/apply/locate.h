/* Finds old rows in the target. */
#ifndef APPLY_LOCATE_H
#define APPLY_LOCATE_H

#include "sink/apply/statement.h"

/* Appends the condition that row `t` has the key that `read` gives. */
void add_key_match(statement *batch, cl_buffer *sql, cell_reader *read);
/* The same for an old row. One without a key must have been located. */
void add_row_match(statement *batch, cl_buffer *sql);

/* Gives a place to each picked row that the target has. No two get the same one. */
changelog_status locate_rows(statement *batch, changelog_error *error);

#endif
