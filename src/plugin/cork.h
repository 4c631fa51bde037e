/*
 * Lets the frames of a backlog share packets. A WAL sender sends each message at once, and for a
 * small transaction the packet costs more than decoding does.
 *
 * While the socket is corked, the kernel holds back a partly filled packet. It keeps the order, so
 * no keepalive overtakes a frame, as one could if the plugin held frames itself. This does nothing
 * except on Linux over TCP.
 */
#ifndef PG_CHANGELOG_CORK_H
#define PG_CHANGELOG_CORK_H

#include "plugin/compat.h"

/* Corks the socket if the frame that ends a transaction of that time may wait, or else uncorks. */
void cork_for_commit(const LogicalDecodingContext *ctx, TimestampTz time);
/* Uncorks if no backlog is left. Call it before sending any frame. */
void cork_review(const LogicalDecodingContext *ctx);
void cork_remove(void);

#endif
