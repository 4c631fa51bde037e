/*
 * A reload's way into the log. It is pending until all of its tables are staged, then copied until
 * the stream has reached the last of them. Each step survives a kill.
 */
#ifndef CAPTURE_RELOAD_H
#define CAPTURE_RELOAD_H

#include "capture/reload/staging.h"

/* Forgets what is staged, and makes all tables pending, or none. The caller syncs. */
changelog_status reload_all(capture *run, bool wanted, changelog_error *error);

/* Whether resnapshot has asked for something that can begin now. */
changelog_status reload_is_requested(capture *run, bool *requested, changelog_error *error);

/* Copies what is pending or requested, and lists what then waits for the stream. */
changelog_status reload_stage(capture *run, session *control, const server_identity *server,
                              staging *staged, changelog_error *error);

/* Commits the copies that have the lowest position. The log must hold all that lies before it. */
changelog_status reload_commit(capture *run, const server_identity *server, const staging *staged,
                               changelog_error *error);

#endif
