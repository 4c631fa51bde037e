/* Finds, in a copy, the one row that an update or delete changed. */
#ifndef SINK_SQL_MATCH_H
#define SINK_SQL_MATCH_H

#include "sink/print/printer.h"
#include "state/leaf.h"

/* Appends a WHERE clause that selects at most one row. */
void sql_add_match(printer *print, const layout *columns, changelog_change change);

#endif
