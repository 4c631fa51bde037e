/* Follows the slot's stream into the log, and confirms what is durable there. */
#ifndef CAPTURE_FOLLOWER_H
#define CAPTURE_FOLLOWER_H

#include "capture/capture.h"
#include "capture/loop.h"

#define NO_RELOAD UINT64_MAX

/* How far reading the slot has come. */
typedef enum arrival {
    ARRIVED_NOWHERE,   /* it has paused, as for a signal or a request */
    ARRIVED_AT_RELOAD, /* the log holds all that lies before the reload, and nothing after it */
    ARRIVED_AT_GOAL    /* of --once */
} arrival;

/*
 * Appends the slot's transactions below `reload_lsn`. `*control` is an idle replication connection,
 * which this closes unless it has further use for it.
 */
changelog_status follow_stream(capture *run, session **control, const server_identity *server,
                               uint64_t reload_lsn, arrival *arrived, changelog_error *error);

/*
 * Runs `work`, and follows a primary's stream meanwhile until a stage ends it. If the stream fails,
 * the work goes on without it: the failure comes up again, and is reported, with the next stream.
 */
changelog_status follow_stream_beside(capture *run, session *control, const plugin_options *options,
                                      activity work, changelog_error *error);

#endif
