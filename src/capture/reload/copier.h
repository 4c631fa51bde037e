/* One snapshot: a slot's position, and the copies of tables that are staged at it. */
#ifndef CAPTURE_COPIER_H
#define CAPTURE_COPIER_H

#include "capture/capture.h"
#include "capture/reload/request.h"

/*
 * Stages the tables that are not staged: those of the request, or all for NULL. If the log has no
 * slot yet, this creates it and copies at its start; otherwise at a temporary slot's. When some
 * table needs a later snapshot, the others are staged and the failure is transient.
 */
changelog_status copy_tables(capture *run, request *asked, changelog_error *error);

/*
 * The same for a request, while the stream goes on. A copy stays true until its table is next
 * written to, so the stream goes on up to that transaction, and the copy enters the log before it.
 * `control` is an idle replication connection to a primary.
 */
changelog_status copy_while_following(capture *run, session *control, request *asked,
                                      changelog_error *error);

#endif
