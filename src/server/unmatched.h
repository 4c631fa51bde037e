/* Entries of tables, exclude-tables and --whole-rows that match no table: most likely, typos. */
#ifndef SERVER_UNMATCHED_H
#define SERVER_UNMATCHED_H

#include "server/plugin_options.h"
#include "server/query.h"

typedef void unmatched_reporter(void *context, const char *sentence);

/* It is only advice, so it says nothing if the tables cannot be listed or a list cannot be read. */
void unmatched_report(session *db, const plugin_options *options, const char *whole_rows,
                      unmatched_reporter *report, void *context);

#endif
