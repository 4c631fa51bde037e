/*
 * A subscriber's position, as its script keeps it in the copy. The log knows only what was printed,
 * and the copy knows what was applied, so there a script can tell whether it would skip or repeat.
 */
#ifndef SINK_SQL_POSITION_H
#define SINK_SQL_POSITION_H

#include "sink/print/printer.h"

/* Begins the script: it stops psql if the copy lacks changes from before `start`. */
void sql_position_check(cl_buffer *out, const subscriber_start *start);
/* Moves the copy's position forwards, and sets SQL_POSITION_MOVED to whether it was behind. */
void sql_position_reach(cl_buffer *out, uint64_t lsn);

#define SQL_POSITION_MOVED "changelog_is_new"

#endif
