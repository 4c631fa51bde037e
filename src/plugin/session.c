#include "plugin/session.h"

#include "plugin/cork.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#define CHANGES_BETWEEN_REPORTS 100

/*
 * A message that is not the last of its commit goes without an LSN. Otherwise a client that
 * confirmed it, or stopped at it, would never get the rest.
 */
static void send_frame(void *context, cl_span frame, bool final)
{
    Session *session = context;

    cork_review(session->ctx);
    OutputPluginPrepareWrite(session->ctx, final);
    appendBinaryStringInfo(session->ctx->out, (const char *)frame.data, (int)frame.size);
    OutputPluginWrite(session->ctx, final);
}

static void release(void *argument)
{
    Session *session = argument;

    cork_remove();
    /*
     * After an error in one of its SQL functions, the server frees the WAL reader but leaves its
     * file open. Some hundreds of cancelled calls would use up the backend's descriptors.
     */
    if (!session->shut_down && session->ctx->reader->seg.ws_file >= 0)
        session->ctx->reader->routine.segment_close(session->ctx->reader);
}

Session *session_create(LogicalDecodingContext *ctx)
{
    Session *session = MemoryContextAllocZero(ctx->context, sizeof(Session));
    MemoryContext caller = CurrentMemoryContext;
    bool own_transaction = !IsTransactionState();

    if (own_transaction)
        StartTransactionCommand();
    MemoryContextSwitchTo(ctx->context);
    session->ctx = ctx;
    session->origin_times.memory = ctx->context;
    session->on_reset = (MemoryContextCallback){.func = release, .arg = session};
    MemoryContextRegisterResetCallback(ctx->context, &session->on_reset);
    session->encoder = encoder_create(ctx->output_plugin_options, NameStr(ctx->slot->data.name),
                                      send_frame, session);
    session->skipping = skipping_create(&session->encoder->options, ctx->slot);
    session->whole.memory =
        AllocSetContextCreate(ctx->context, "pg_changelog transaction", ALLOCSET_SMALL_SIZES);
    if (own_transaction)
        CommitTransactionCommand();
    /* Those lookups saw the present, and decoding must see the past. */
    InvalidateSystemCaches();
    MemoryContextSwitchTo(caller);
    return session;
}

MemoryContext session_enter(Session *session)
{
    return MemoryContextSwitchTo(session->encoder->row_memory);
}

void session_leave(Session *session, MemoryContext caller)
{
    MemoryContextSwitchTo(caller);
    MemoryContextReset(session->encoder->row_memory);
}

void session_keep_alive(Session *session)
{
    if (!PLUGIN_REPORTS_PROGRESS)
        return;
    session->unreported_changes++;
    if (session->unreported_changes == CHANGES_BETWEEN_REPORTS) {
        session->unreported_changes = 0;
        update_progress(session->ctx, false);
    }
}

void session_add(Session *session, ReorderBufferTXN *txn, const cl_change *change)
{
    cl_writer *writer = &session->encoder->writer;

    transaction_track_change(session->current, txn, writer->changes);
    /* Nothing below reads the catalogs, so a concurrent abort cannot leave half a row. */
    cl_writer_add(writer, change);
}

/* A synchronous commit waits until the client confirms it, even when nothing of it is sent. */
static void send_keepalive(LogicalDecodingContext *ctx)
{
    StringInfoData message;

    if (!is_replicating(ctx) || !has_synchronous_standbys())
        return;
    pq_beginmessage(&message, 'd');
    pq_sendbyte(&message, 'k');
    pq_sendint64(&message, ctx->write_location);
    pq_sendint64(&message, GetCurrentTimestamp());
    pq_sendbyte(&message, false);
    pq_endmessage(&message);
}

void session_end(Session *session, cl_head head)
{
    cl_writer *writer = &session->encoder->writer;
    bool skipped = head.kind == CL_FRAME_COMMIT && writer->changes == 0;

    if (head.has_time)
        cork_for_commit(session->ctx, head.time);
    update_progress(session->ctx, skipped);
    if (skipped && !SERVER_REPORTS_SKIPPED_COMMITS)
        send_keepalive(session->ctx);
    cl_writer_end(writer, head);
}
