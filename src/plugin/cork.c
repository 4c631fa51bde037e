#include "plugin/cork.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "miscadmin.h"

/* Only what is late already may wait, and only with enough WAL behind it to bring more frames. */
#define LATE_MILLISECONDS 1000
#define BACKLOG_BYTES (64 * 1024)

static XLogRecPtr end_of_wal(void)
{
    return RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : flushed_wal();
}

bool cork_wanted(const LogicalDecodingContext *ctx, TimestampTz time)
{
    /* A synchronous commit may be waiting for this client. */
    return is_replicating(ctx) && !has_synchronous_standbys() &&
           time < TimestampTzPlusMilliseconds(GetCurrentTimestamp(), -LATE_MILLISECONDS) &&
           end_of_wal() > ctx->reader->EndRecPtr + BACKLOG_BYTES;
}

void cork_set(bool *corked, bool wanted)
{
#ifdef TCP_CORK
    int on = wanted;

    /* A Unix socket refuses, and then works as before. */
    if (*corked != wanted)
        (void)setsockopt(client_socket(), IPPROTO_TCP, TCP_CORK, &on, sizeof(on));
#endif
    *corked = wanted;
}
