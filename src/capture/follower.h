/* Follows the slot's stream into the log, and confirms what is durable there. */
#ifndef CAPTURE_FOLLOWER_H
#define CAPTURE_FOLLOWER_H

#include "capture/keeper.h"

/*
 * Runs the stream beside the keeper, until that ends or a signal comes. `*control` is an idle
 * replication connection, which this closes unless it has further use for it. `on_demand` spares
 * the stream while the log is at the goal of --once.
 */
changelog_status follow_stream(capture *run, session **control, keeper *tables, bool on_demand,
                               changelog_error *error);

#endif
