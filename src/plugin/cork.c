#include "plugin/cork.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "miscadmin.h"
#include "utils/timeout.h"

/* Only what is late already may wait, and only with enough WAL behind it to bring more frames. */
#define LATE_MILLISECONDS 1000
#define BACKLOG_BYTES (64 * 1024)
/* That WAL may be another database's, and then no callback comes to take the cork off. */
#define CORK_MILLISECONDS 50

static volatile sig_atomic_t corked;

static void set_option(int on)
{
#ifdef TCP_CORK
    /* A Unix socket refuses, and then works as before. */
    (void)setsockopt(client_socket(), IPPROTO_TCP, TCP_CORK, &on, sizeof(on));
#endif
    corked = on;
}

/* The timer calls this from a signal handler. */
void cork_remove(void)
{
    int saved_errno = errno;

    if (corked)
        set_option(false);
    errno = saved_errno;
}

static void cork_for_a_while(void)
{
    static bool registered;
    static TimeoutId timer;

    if (corked)
        return;
    if (!registered)
        timer = RegisterTimeout(USER_TIMEOUT, cork_remove);
    registered = true;
    disable_timeout(timer, false);
    set_option(true);
    enable_timeout_after(timer, CORK_MILLISECONDS);
}

static bool has_backlog(const LogicalDecodingContext *ctx)
{
    XLogRecPtr end = RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : flushed_wal();

    return end > ctx->reader->EndRecPtr + BACKLOG_BYTES;
}

void cork_for_commit(const LogicalDecodingContext *ctx, TimestampTz time)
{
    /* A synchronous commit may be waiting for this client. */
    if (is_replicating(ctx) && !has_synchronous_standbys() &&
        time < TimestampTzPlusMilliseconds(GetCurrentTimestamp(), -LATE_MILLISECONDS) &&
        has_backlog(ctx))
        cork_for_a_while();
    else
        cork_remove();
}

void cork_review(const LogicalDecodingContext *ctx)
{
    if (corked && !has_backlog(ctx))
        cork_remove();
}
