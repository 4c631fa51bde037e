/* The checks that a server and a slot go on exactly where the log ends. */
#ifndef CAPTURE_CONTINUITY_H
#define CAPTURE_CONTINUITY_H

#include "capture/capture.h"

/* Whether it is the log's cluster and database, if the log has any yet. */
changelog_status check_identity(const capture_state *state, const char *path,
                                const server_identity *server, changelog_error *error);
/*
 * The same, and that the server's history includes all up to `needed`. `*fork` becomes the position
 * at which it left the log's timeline, or UINT64_MAX.
 */
changelog_status check_history(const capture *run, session *db, const server_identity *server,
                               uint64_t needed, uint64_t *fork, changelog_error *error);

/*
 * Opens one more replication connection. It may lead elsewhere, after a failover or through a list
 * of hosts. Unless it has the cluster and timeline that were checked, this fails, so that the
 * checks begin again.
 */
changelog_status open_checked_channel(capture *run, channel *from, changelog_error *error);

/* Fails if changes between the log and the slot are gone. */
changelog_status check_no_gap(const capture *run, const slot_state *slot, changelog_error *error);
/* The same after reading has begun, since somebody else may have moved the slot just before. */
changelog_status check_slot_unmoved(const capture *run, session *db, changelog_error *error);

#endif
