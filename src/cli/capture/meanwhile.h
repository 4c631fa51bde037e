/*
 * Follows the slot while a request's tables are copied. A copy stays true until its table is next
 * written to, so the stream goes on up to that transaction, and the copy enters the log before it.
 */
#ifndef CLI_CAPTURE_MEANWHILE_H
#define CLI_CAPTURE_MEANWHILE_H

#include "capture/request.h"
#include "capture/source.h"

/* As copy_tables. `control` is an idle replication connection to a primary. */
bool copy_while_following(capture *run, PGconn *control, request *wish);

#endif
