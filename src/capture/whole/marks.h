/*
 * The log describes a table whose rows capture keeps as one with REPLICA IDENTITY FULL. Its key
 * stays the server's, and the key's columns have the flag CHANGELOG_COLUMN_KEPT_KEY.
 */
#ifndef WHOLE_MARKS_H
#define WHOLE_MARKS_H

#include "lib/objects.h"

bool is_marked_kept(const changelog_table *shape);
/* Whether the list names the table, and the server sends its key and no more of an old row. */
bool should_keep(const cl_entry *list, const changelog_table *shape);
/* The description for the log, which may be the same. Release it. */
const changelog_table *marked_if_kept(const cl_entry *list, const changelog_table *shape);

#endif
