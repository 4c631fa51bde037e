/* Joins a log to a server: the checks and decisions before each connection's first change. */
#ifndef CAPTURE_ATTACH_H
#define CAPTURE_ATTACH_H

#include "capture/capture.h"

/*
 * Refuses whatever would leave a gap in the log or mix two databases. Otherwise it durably stores
 * the server, the slot, the options and whether tables are to be copied. It may shift the positions
 * of `control` and `server`.
 */
changelog_status capture_attach(capture *run, session *control, server_identity *server,
                                changelog_error *error);
/* Forgets what is staged, and makes all tables pending, or none. The caller syncs. */
changelog_status capture_start_over(capture *run, bool copying, changelog_error *error);

/* Creates the log's slot, unless it has one. A log that copies tables gets it from the copy. */
changelog_status capture_ensure_slot(capture *run, changelog_error *error);
/* The steps before and after the log's own slot is created. */
void capture_announce_slot(const capture *run);
changelog_status capture_adopt_slot(capture *run, uint64_t start, changelog_error *error);

static inline bool capture_changes_plugin(const capture *run)
{
    return run->source != source_named(run->log.state.plugin);
}

#endif
