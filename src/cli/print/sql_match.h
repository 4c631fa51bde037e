/* Finds, in a copy, the one row that an update or delete changed. */
#ifndef CLI_SQL_MATCH_H
#define CLI_SQL_MATCH_H

#include "sink/print/printer.h"

/* Whether the change holds the old key or, for a table without a key, the whole old row. */
bool sql_can_match(changelog_change change);
/* Appends a WHERE clause that selects at most one row. */
void sql_add_match(printer *print, changelog_change change);

#endif
