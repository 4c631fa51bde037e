/* The output plugin's entry point, and the callbacks that begin and end transactions. */
#include "plugin/changes.h"
#include "plugin/session.h"
#include "plugin/streaming.h"

#include "access/xact.h"
#include "replication/origin.h"
#include "utils/memutils.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_output_plugin_init(OutputPluginCallbacks *callbacks);

static void on_startup(LogicalDecodingContext *ctx, OutputPluginOptions *output, bool creating_slot)
{
    Session *session = creating_slot ? NULL : session_create(ctx);

    ctx->output_plugin_private = session;
    ctx->streaming &= session && session->encoder->options.streaming;
    /* Creating a slot can come across a ROLLBACK PREPARED, and must not send it. */
    ctx->twophase &= !creating_slot;
    output->output_type = OUTPUT_PLUGIN_BINARY_OUTPUT;
    output->receive_rewrites = session && session->encoder->options.rewrites;
}

/* All memory is under ctx->context, and goes with that. */
static void on_shutdown(LogicalDecodingContext *ctx)
{
    Session *session = ctx->output_plugin_private;

    if (session)
        session->shut_down = true;
}

static bool is_record_of(XLogReaderState *record, uint8 action)
{
    return XLogRecGetRmid(record) == RM_XACT_ID &&
           (XLogRecGetInfo(record) & XLOG_XACT_OPMASK) == action;
}

static bool is_two_phase_record(XLogReaderState *record)
{
    return is_record_of(record, XLOG_XACT_PREPARE) ||
           is_record_of(record, XLOG_XACT_COMMIT_PREPARED) ||
           is_record_of(record, XLOG_XACT_ABORT_PREPARED);
}

/* A PREPARE and its outcome can have different origins, so only their changes are judged. */
static bool on_origin(LogicalDecodingContext *ctx, RepOriginId origin)
{
    const Session *session = ctx->output_plugin_private;

    if (session && skipping_drops(&session->skipping, ctx->reader))
        return true;
    /* No other callback hears of an abort of which nothing was streamed. */
    if (ctx->streaming && is_record_of(ctx->reader, XLOG_XACT_ABORT))
        streaming_on_abort_record(ctx->reorder, XLogRecGetXid(ctx->reader));
    return origin != InvalidRepOriginId && session && session->encoder->options.local_only &&
           !is_two_phase_record(ctx->reader);
}

static void resume(Session *session, Transaction *transaction, TransactionId xid, bool provisional)
{
    session->current = transaction;
    session->encoder->pinned = 0;
    cl_writer_begin(&session->encoder->writer, xid, provisional, transaction->changes);
}

static void begin_whole(Session *session, ReorderBufferTXN *txn, bool provisional)
{
    MemoryContextReset(session->whole.memory);
    session->whole = (Transaction){.memory = session->whole.memory};
    resume(session, &session->whole, txn->xid, provisional);
}

static void end(Session *session, ReorderBufferTXN *txn, cl_frame_kind kind, XLogRecPtr lsn)
{
    MemoryContext caller = session_enter(session);
    TimestampTz time = commit_time(&session->origin_times, txn, session->ctx->reader);

    session_end(session, transaction_head(session->current, txn, kind, lsn, time));
    session_leave(session, caller);
}

static void on_begin(LogicalDecodingContext *ctx, ReorderBufferTXN *txn)
{
    Session *session = ctx->output_plugin_private;

    skipping_check(&session->skipping, txn);
    begin_whole(session, txn, false);
}

static void on_commit(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, XLogRecPtr commit_lsn)
{
    end(ctx->output_plugin_private, txn, CL_FRAME_COMMIT, txn->end_lsn);
}

static void on_begin_prepare(LogicalDecodingContext *ctx, ReorderBufferTXN *txn)
{
    begin_whole(ctx->output_plugin_private, txn, true);
}

/* Even an empty one is sent: its outcome may come on another connection, which cannot tell. */
static void on_prepare(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, XLogRecPtr prepare_lsn)
{
    end(ctx->output_plugin_private, txn, CL_FRAME_PREPARE, prepare_lsn);
}

static void on_commit_prepared(LogicalDecodingContext *ctx, ReorderBufferTXN *txn,
                               XLogRecPtr commit_lsn)
{
    /* One that only locked rows has no snapshot, and the server never reported its PREPARE. */
    cl_frame_kind kind = txn->base_snapshot ? CL_FRAME_COMMIT_PREPARED : CL_FRAME_COMMIT;

    begin_whole(ctx->output_plugin_private, txn, true);
    end(ctx->output_plugin_private, txn, kind, txn->end_lsn);
}

static void on_rollback_prepared(LogicalDecodingContext *ctx, ReorderBufferTXN *txn,
                                 XLogRecPtr prepare_end_lsn, TimestampTz prepare_time)
{
    begin_whole(ctx->output_plugin_private, txn, true);
    session_end(ctx->output_plugin_private,
                (cl_head){.kind = CL_FRAME_ROLLBACK, .count = CL_KEEP_NOTHING});
}

static Session *resume_streamed(LogicalDecodingContext *ctx, ReorderBufferTXN *txn)
{
    Session *session = ctx->output_plugin_private;

    if (!txn->output_plugin_private) {
        MemoryContext memory =
            AllocSetContextCreate(ctx->context, "pg_changelog transaction", ALLOCSET_SMALL_SIZES);
        Transaction *transaction = MemoryContextAlloc(memory, sizeof(Transaction));

        *transaction = (Transaction){.memory = memory, .streamed = true};
        txn->output_plugin_private = transaction;
    }
    resume(session, txn->output_plugin_private, txn->xid, true);
    return session;
}

static void forget_streamed(Session *session, ReorderBufferTXN *txn)
{
    MemoryContextDelete(session->current->memory);
    session->current = txn->output_plugin_private = NULL;
}

static void on_stream_start(LogicalDecodingContext *ctx, ReorderBufferTXN *txn)
{
    resume_streamed(ctx, txn);
    streaming_expect_aborts(txn);
}

/* After a concurrent abort this runs outside a transaction. */
static void on_stream_stop(LogicalDecodingContext *ctx, ReorderBufferTXN *txn)
{
    Session *session = ctx->output_plugin_private;

    cl_writer_flush(&session->encoder->writer);
    session->current->changes = session->encoder->writer.changes;
}

static void on_stream_abort(LogicalDecodingContext *ctx, ReorderBufferTXN *txn,
                            XLogRecPtr abort_lsn)
{
    Session *session = resume_streamed(ctx, txn->toptxn ? txn->toptxn : txn);
    Transaction *transaction = session->current;
    uint64 sent = transaction->changes;

    if (txn->toptxn)
        transaction_roll_back(transaction, txn->xid);
    else
        transaction->changes = 0;
    /* With nothing kept the reader forgets the transaction, so an empty commit needs no frame. */
    if (transaction->changes < sent)
        cl_writer_end(
            &session->encoder->writer,
            (cl_head){.kind = CL_FRAME_ROLLBACK,
                      .count = transaction->changes ? transaction->changes : CL_KEEP_NOTHING});
    if (!txn->toptxn)
        forget_streamed(session, txn);
}

static void on_stream_commit(LogicalDecodingContext *ctx, ReorderBufferTXN *txn,
                             XLogRecPtr commit_lsn)
{
    end(resume_streamed(ctx, txn), txn, CL_FRAME_COMMIT, txn->end_lsn);
    forget_streamed(ctx->output_plugin_private, txn);
}

static void on_stream_prepare(LogicalDecodingContext *ctx, ReorderBufferTXN *txn,
                              XLogRecPtr prepare_lsn)
{
    end(resume_streamed(ctx, txn), txn, CL_FRAME_PREPARE, prepare_lsn);
    forget_streamed(ctx->output_plugin_private, txn);
}

void _PG_output_plugin_init(OutputPluginCallbacks *callbacks)
{
    callbacks->startup_cb = on_startup;
    callbacks->shutdown_cb = on_shutdown;
    callbacks->filter_by_origin_cb = on_origin;

    callbacks->begin_cb = on_begin;
    callbacks->change_cb = callbacks->stream_change_cb = changes_on_row;
    callbacks->truncate_cb = callbacks->stream_truncate_cb = changes_on_truncate;
    callbacks->message_cb = callbacks->stream_message_cb = changes_on_message;
    callbacks->commit_cb = on_commit;

    callbacks->begin_prepare_cb = on_begin_prepare;
    callbacks->prepare_cb = on_prepare;
    callbacks->commit_prepared_cb = on_commit_prepared;
    callbacks->rollback_prepared_cb = on_rollback_prepared;

    callbacks->stream_start_cb = on_stream_start;
    callbacks->stream_stop_cb = on_stream_stop;
    callbacks->stream_abort_cb = on_stream_abort;
    callbacks->stream_commit_cb = on_stream_commit;
    callbacks->stream_prepare_cb = on_stream_prepare;
}
