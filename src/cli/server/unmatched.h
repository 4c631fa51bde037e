/* Entries of the options tables and exclude-tables that match no table: most likely, typos. */
#ifndef CLI_SERVER_UNMATCHED_H
#define CLI_SERVER_UNMATCHED_H

#include "server/plugin_options.h"
#include "server/problem.h"

typedef void unmatched_reporter(void *context, const char *sentence);

/* It is only advice, so it says nothing if the tables cannot be listed or a list cannot be read. */
void unmatched_report(PGconn *connection, const plugin_options *options, unmatched_reporter *report,
                      void *context);

#endif
