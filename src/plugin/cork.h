/*
 * Lets the frames of a backlog share packets. A WAL sender sends each message at once, and for a
 * small transaction the packet costs more than decoding does.
 */
#ifndef PG_CHANGELOG_CORK_H
#define PG_CHANGELOG_CORK_H

#include "plugin/compat.h"

/* Whether the frame that ends a transaction of that time may wait for the frames after it. */
bool cork_wanted(const LogicalDecodingContext *ctx, TimestampTz time);

/*
 * While corked, the kernel holds back a partly filled packet for up to 200 ms. It keeps the order,
 * so no keepalive overtakes a frame, as one could if the plugin held frames itself. Does nothing
 * except on Linux over TCP.
 */
void cork_set(bool *corked, bool wanted);

#endif
