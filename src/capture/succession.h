/* Lets a log go on with a server that has taken the place of its own. */
#ifndef CAPTURE_SUCCESSION_H
#define CAPTURE_SUCCESSION_H

#include "capture/capture.h"

/*
 * For a server that has all of the log's transactions, but left its timeline at `fork`. The log may
 * be complete beyond that, over WAL that held nothing for it. The stream then goes on from the
 * fork.
 */
void succession_after_failover(capture *run, session *control, server_identity *server,
                               uint64_t fork);

/* For any other server: drops the slot, if it exists, and has all tables copied. The caller syncs.
 */
changelog_status succession_begin(capture *run, session *control, server_identity *server,
                                  slot_state *slot, changelog_error *error);

#endif
