/*
 * Reads a backlog through SQL, a window of WAL at a time. That is faster than streaming, because a
 * WAL sender polls its socket for every record and the SQL functions do not.
 */
#ifndef CAPTURE_BACKLOG_H
#define CAPTURE_BACKLOG_H

#include "capture/capture.h"

/*
 * Takes an idle replication connection. `*arrived` tells that it has reached the goal of --once. It
 * ends before that if streaming is to take over: near the present, and wherever windows would be
 * slower or have failed.
 */
changelog_status backlog_drain(capture *run, session *control, const server_identity *server,
                               bool *arrived, changelog_error *error);

#endif
