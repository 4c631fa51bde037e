/* From the names that resnapshot is given to a request. */
#ifndef CLI_CAPTURE_RESOLVE_H
#define CLI_CAPTURE_RESOLVE_H

#include "capture/request.h"

/* `names` ends in NULL. Fails for a table that the log could not hold, even if it were added. */
bool resolve_tables(PGconn *connection, const changelog_log *log, char *const *names, request *wish,
                    problem *failure);

#endif
