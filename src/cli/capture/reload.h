/*
 * A reload's way into the log. It is pending until all of its tables are staged, then copied until
 * the stream has reached the last of them. Each step survives a kill.
 */
#ifndef CLI_CAPTURE_RELOAD_H
#define CLI_CAPTURE_RELOAD_H

#include "capture/source.h"
#include "capture/staging.h"

/* Forgets what is staged, and makes all tables pending, or none. The caller syncs. */
bool reload_all(capture *run, bool wanted);

/* Whether resnapshot has asked for something that can begin now. */
bool reload_is_requested(capture *run, bool *requested);

/* Copies what is pending or requested, and lists what then waits for the stream. */
bool reload_stage(capture *run, PGconn *control, const source *server, staging *staged);

/* Commits the copies that have the lowest position. The log must hold all that lies before it. */
bool reload_commit(capture *run, const source *server, const staging *staged);

#endif
