/* One snapshot: a slot's position, and the copies of tables that are staged at it. */
#ifndef CLI_CAPTURE_COPY_H
#define CLI_CAPTURE_COPY_H

#include "capture/capture.h"
#include "capture/request.h"

/* Fails as copying all tables would for a bad option or a missing privilege, but makes no slot. */
bool copy_rehearse(capture *run);

/*
 * Stages the tables that are not staged: those of the request, or all for NULL. If the log has no
 * slot yet, this creates it and copies at its start; otherwise at a temporary slot's. When some
 * table needs a later snapshot, the others are staged and the failure is SNAPSHOT_OUTDATED.
 */
bool copy_tables(capture *run, request *wish);

#endif
