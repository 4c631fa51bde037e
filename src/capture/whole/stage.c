#include "capture/whole/stage.h"

#include <stdlib.h>

#include "capture/source.h"
#include "capture/whole/completion.h"
#include "capture/whole/marks.h"
#include "common/program/notice.h"
#include "lib/decoder.h"
#include "lib/unpacker.h"

/* More transactions than can have committed and still be invisible. */
enum { REMEMBERED_DROPS = 4096 };

struct whole_rows {
    const char *path;
    changelog_writer *writer;
    stock_options options;
    kept_leaves leaves;

    cl_unpacker unpacker;
    cl_decoder decoder;
    completion work;
    composer out;
    bool in_transaction;
    bool has_ddl;      /* since the last sync */
    uint64_t complete; /* the server's last transaction, which the log may have nothing of */

    bool reloading;
    uint32_t dropped[REMEMBERED_DROPS]; /* the last xids of updates that watch-columns dropped */
    size_t drops;
};

static changelog_status discard_store(whole_rows *stage, changelog_error *error)
{
    notice_warning("the store of --whole-rows is of no use, so its tables will be reloaded: %s",
                   error->message);
    kept_leaves_close(&stage->leaves);
    return kept_store_remove(stage->path, error);
}

static changelog_status open_store(whole_rows *stage, uint64_t through, changelog_error *error)
{
    journal_range log = {changelog_writer_position(stage->writer), through};
    changelog_status status = kept_leaves_open(&stage->leaves, stage->path, log, error);

    if (status != CHANGELOG_ERROR_DAMAGED)
        return status;
    CL_TRY(discard_store(stage, error));
    return kept_leaves_open(&stage->leaves, stage->path, log, error);
}

/* Capture begins its connection anew after such an error, and then finds no store. */
static changelog_status check_store(whole_rows *stage, changelog_status status,
                                    changelog_error *error)
{
    if (status != CHANGELOG_ERROR_DAMAGED)
        return status;
    CL_TRY(discard_store(stage, error));
    return cl_recode(error, CL_ERROR_BUSY);
}

/* Takes back the transaction that has begun. */
static changelog_status roll_back(whole_rows *stage, changelog_error *error)
{
    uint64_t reached = stage->leaves.store.changes.reached;

    stage->in_transaction = false;
    CL_TRY(journal_sync(&stage->leaves.store.changes, error));
    kept_leaves_close(&stage->leaves);
    return open_store(stage, reached, error);
}

static changelog_status to_log(void *writer, cl_span frame, changelog_error *error)
{
    return changelog_writer_append(writer, frame.data, frame.size, error);
}

static void begin_connection(whole_rows *stage)
{
    stage->decoder.connection.count = 0;
    composer_free(&stage->out);
    composer_open_stream(&stage->out, &stage->options.writer, NULL, to_log, stage->writer);
}

changelog_status whole_rows_open(const char *path, changelog_writer *writer,
                                 const capture_state *state, whole_rows **opened,
                                 changelog_error *error)
{
    whole_rows *stage = *opened = allocated(calloc(1, sizeof(*stage)));

    stage->path = path;
    stage->writer = writer;
    stage->unpacker.max_row_size = UINT64_MAX;
    stage->leaves =
        (kept_leaves){.options = &stage->options, .stock = source_named(state->plugin)->is_stock};
    stage->work.leaves = &stage->leaves;
    stage->work.out = &stage->out;
    CL_TRY(stock_options_parse(&stage->options, &state->options, error));
    CL_TRY(cl_list_parse(state->whole_rows.text, CL_LIST_TABLES, &stage->options.lists,
                         &stage->leaves.list, error));
    begin_connection(stage);
    return open_store(
        stage, CL_MAX(changelog_writer_position(writer), changelog_writer_durable(writer)), error);
}

void whole_rows_close(whole_rows *stage)
{
    if (stage == NULL)
        return;
    kept_leaves_close(&stage->leaves);
    composer_free(&stage->out);
    cl_decoder_free(&stage->decoder);
    cl_unpacker_free(&stage->unpacker);
    stock_options_free(&stage->options);
    free(stage);
}

/* The log wants each frame of capture's own transactions to stand alone. */
static void begin_transaction(whole_rows *stage, const cl_unpacked *frame)
{
    cl_writer *writer = &stage->out.writer;

    cl_writer_begin(writer, frame->head.xid, false, 0);
    writer->builder.standalone |= frame->head.xid == 0 && (frame->part.flags & CL_FLAG_STANDALONE);
    stage->in_transaction = true;
    stage->work.may_drop = !stage->reloading && frame->head.xid != 0;
    stage->work.has_dropped = false;
}

static changelog_status take_changes(whole_rows *stage, const cl_part *part, changelog_error *error)
{
    cl_decoder *decoder = &stage->decoder;

    CL_TRY(cl_decoder_load(decoder, part, false, &stage->unpacker.input, error));
    for (const cl_run *run = decoder->runs; run < decoder->runs + decoder->run_count; run++) {
        stage->has_ddl |= run->batch->header.op == CHANGELOG_DDL;
        CL_TRY(check_store(stage, complete_run(&stage->work, *run, error), error));
    }
    return CHANGELOG_OK;
}

/* The log leaves out a transaction that the server has sent before, and so must the store. */
static changelog_status end_transaction(whole_rows *stage, uint64_t position,
                                        changelog_error *error)
{
    if (position <= stage->leaves.store.changes.reached)
        return roll_back(stage, error);
    journal_commit(&stage->leaves.store.changes, position);
    stage->in_transaction = false;
    if (stage->work.has_dropped)
        stage->dropped[stage->drops++ % REMEMBERED_DROPS] = stage->out.writer.xid;
    return CHANGELOG_OK;
}

changelog_status whole_rows_append(whole_rows *stage, cl_span bytes, changelog_error *error)
{
    cl_unpacked frame;

    CL_TRY(cl_input_feed(&stage->unpacker.input, bytes, error));

    changelog_status status = cl_unpacker_next(&stage->unpacker, &frame, error);
    if (status == CHANGELOG_AGAIN && cl_envelope_kind(bytes) == CL_FRAME_PIECE)
        return CHANGELOG_OK;
    if (status > CHANGELOG_OK)
        return cl_fail(error, CHANGELOG_ERROR_DAMAGED, NULL, "a frame is cut short");
    CL_TRY(status);
    if (frame.head.kind == CL_FRAME_START) {
        begin_connection(stage);
        CL_TRY(to_log(stage->writer, bytes, error));
        return stage->in_transaction ? roll_back(stage, error) : CHANGELOG_OK;
    }
    if (!stage->in_transaction)
        begin_transaction(stage, &frame);
    if (frame.part.body.bytes.size > 0)
        CL_TRY(take_changes(stage, &frame.part, error));
    if (frame.head.kind != CL_FRAME_COMMIT)
        return CHANGELOG_OK;
    CL_TRY(composer_commit(&stage->out, frame.head, error));
    stage->complete = CL_MAX(stage->complete, frame.head.lsn);
    return end_transaction(stage, frame.head.lsn, error);
}

changelog_status whole_rows_commit(whole_rows *stage, uint64_t position, int64_t micros,
                                   changelog_error *error)
{
    CL_TRY(composer_flush(&stage->out, error));
    CL_TRY(changelog_writer_commit(stage->writer, position, micros, error));
    return end_transaction(stage, position, error);
}

changelog_status whole_rows_sync(whole_rows *stage, uint64_t complete, changelog_error *error)
{
    CL_TRY(journal_sync(&stage->leaves.store.changes, error));
    CL_TRY(changelog_writer_sync(stage->writer, CL_MAX(complete, stage->complete), error));
    if (stage->in_transaction)
        return CHANGELOG_OK;
    if (stage->has_ddl)
        kept_leaves_sweep(&stage->leaves);
    stage->has_ddl = false;
    return check_store(stage, kept_store_settle(&stage->leaves.store, error), error);
}

void whole_rows_mark(const whole_rows *stage, const changelog_table **shape)
{
    const changelog_table *marked = marked_if_kept(stage->leaves.list, *shape);

    changelog_table_release(*shape);
    *shape = marked;
}

bool whole_rows_lacks(const whole_rows *stage, const changelog_table *shape)
{
    const kept_leaf *leaf = (kept_leaf *)leaf_find(&stage->leaves.rules.leaves,
                                                   changelog_table_id(shape, CHANGELOG_LEAF));

    return (leaf == NULL || leaf->set == 0) && should_keep(stage->leaves.list, shape);
}

void whole_rows_set_reloading(whole_rows *stage, bool reloading)
{
    if (stage->reloading && !reloading)
        stage->drops = 0;
    stage->reloading = reloading;
    stage->work.may_drop &= !reloading;
}

/* A standby's snapshot has no xids, and includes all that the standby has sent. */
bool whole_rows_spoils(const whole_rows *stage, const visibility *view)
{
    for (size_t i = 0; view->xmax != 0 && i < CL_MIN(stage->drops, REMEMBERED_DROPS); i++)
        if (!visibility_includes(view, (commit_mark){UINT64_MAX, stage->dropped[i]}))
            return true;
    return false;
}
