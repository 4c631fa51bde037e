/* One run of logical decoding: its encoder, and its connection to the client. */
#ifndef PG_CHANGELOG_SESSION_H
#define PG_CHANGELOG_SESSION_H

#include "plugin/commit_time.h"
#include "plugin/encoder.h"
#include "plugin/skipping.h"
#include "plugin/transaction.h"

typedef struct Session {
    LogicalDecodingContext *ctx;
    Encoder *encoder;
    Transaction *current;
    Transaction whole; /* for each transaction that is not streamed */
    OriginTimes origin_times;
    Skipping skipping;
    unsigned unreported_changes;
    bool shut_down; /* in good order */
    MemoryContextCallback on_reset;
} Session;

Session *session_create(LogicalDecodingContext *ctx);

/* Each callback that allocates does so between these two. */
MemoryContext session_enter(Session *session);
void session_leave(Session *session, MemoryContext caller);

/* Call for every change, sent or not, so that the connection does not time out. */
void session_keep_alive(Session *session);
void session_add(Session *session, ReorderBufferTXN *txn, const cl_change *change);
/* Sends the frame that ends a transaction, if it needs one, and reports the progress. */
void session_end(Session *session, cl_head head);

#endif
