#include "lib/log/intake.h"

#include "format/start.h"

#include <stdio.h>

/*
 * A block is never made larger again. So at a sync, a few transactions are left for the repacking
 * of their segment, which can join them with the next.
 */
#define FEWEST_IN_BLOCK 4
#define FEWEST_IN_BLOCK_AT_SYNC 256

void cl_intake_free(cl_intake *intake)
{
    cl_unpacker_free(&intake->unpacker);
    cl_preamble_free(&intake->preamble);
    cl_packer_free(&intake->packer);
    cl_buffer_free(&intake->loose_ids);
}

static changelog_status refuse(const cl_intake *intake, changelog_status code, const char *hint,
                               const char *problem, changelog_error *error)
{
    return cl_fail(error, code, hint, "cannot append a frame to log \"%s\": %s",
                   intake->store.log.path, problem);
}

static changelog_status refuse_fault(const cl_intake *intake, const cl_cursor *in,
                                     changelog_error *error)
{
    if (in->fault == CL_FAULT_MEMORY)
        return cl_fail_memory(error);
    return refuse(intake, CHANGELOG_ERROR_DAMAGED, NULL, in->problem, error);
}

static changelog_status refuse_gap(const cl_intake *intake, const char *problem,
                                   changelog_error *error)
{
    return refuse(intake, CHANGELOG_ERROR_INCOMPLETE,
                  "Append every frame of a connection, in the order received.", problem, error);
}

static changelog_status drop_run(cl_intake *intake, changelog_error *error)
{
    memset(&intake->run, 0, sizeof(intake->run));
    return cl_store_discard(&intake->store, error);
}

static changelog_status check_source(cl_intake *intake, const cl_start *source,
                                     changelog_error *error)
{
    cl_durable *state = &intake->store.next;

    if (!source->system[0] || strlen(source->system) >= sizeof(state->system) ||
        strlen(source->database) >= sizeof(state->database))
        return refuse(intake, CHANGELOG_ERROR_DAMAGED, NULL, "it names no real source", error);
    if (!state->system[0]) {
        (void)snprintf(state->system, sizeof(state->system), "%s", source->system);
        (void)snprintf(state->database, sizeof(state->database), "%s", source->database);
    }
    if (strcmp(state->system, source->system) == 0 &&
        strcmp(state->database, source->database) == 0)
        return CHANGELOG_OK;
    return cl_fail(
        error, CHANGELOG_ERROR_ORDER,
        "Connect to the log's own database, or give this one a new log.",
        "log \"%s\" holds database \"%s\" of system %s, not database \"%s\" of system %s",
        intake->store.log.path, state->database, state->system, source->database, source->system);
}

static changelog_status on_start(cl_intake *intake, cl_span bytes, const cl_unpacked *frame,
                                 changelog_error *error)
{
    cl_cursor in = cl_cursor_over(frame->part.body.bytes);
    cl_start source;

    if (frame->part.flags)
        cl_malformed(&in, "a start frame has flags");
    if (!cl_start_read(&in, &intake->unpacker.arena, &source))
        return refuse_fault(intake, &in, error);
    CL_TRY(check_source(intake, &source, error));
    CL_TRY(drop_run(intake, error));
    cl_preamble_free(&intake->preamble);
    cl_packer_forget_tables(&intake->packer);
    cl_buffer_append(&intake->preamble.start, bytes.data, bytes.size);
    intake->preamble_due = true;
    intake->connection_lsn = 0;
    return intake->preamble.start.failed ? cl_fail_memory(error) : CHANGELOG_OK;
}

/* Checks that the frame follows from those before it, as a reader will. */
static changelog_status check_order(const cl_intake *intake, const cl_unpacked *frame,
                                    changelog_error *error)
{
    const cl_head *head = &frame->head;
    bool has_body = frame->part.body.bytes.size > 0;
    bool needs_body = head->kind != CL_FRAME_COMMIT ||
                      (frame->part.flags & (CL_FLAG_DESCRIBES | CL_FLAG_STANDALONE));
    bool ends_reload = !needs_body && !has_body && intake->run.changes && !intake->run.pieces &&
                       !intake->run.from_server;

    if (head->kind == CL_FRAME_PIECE)
        return head->count == intake->run.pieces
                   ? CHANGELOG_OK
                   : refuse_gap(intake, "a piece of a large row is missing", error);
    if (intake->run.pieces ? has_body : needs_body && !has_body)
        return refuse_gap(intake, "part of a large row is missing", error);
    if (!intake->preamble.start.size && !(frame->part.flags & CL_FLAG_STANDALONE) && !ends_reload)
        return refuse_gap(intake, "no start frame came before it", error);
    if (intake->run.changes && (head->kind == CL_FRAME_TABLES || head->xid != intake->run.xid))
        return refuse_gap(intake, "the transaction before it has not ended", error);
    if (head->kind == CL_FRAME_PART && head->count == 0)
        return refuse(intake, CHANGELOG_ERROR_DAMAGED, NULL, "it has no changes", error);
    if (head->kind == CL_FRAME_COMMIT && head->count != intake->run.changes)
        return refuse_gap(intake, "part of its transaction is missing", error);
    return CHANGELOG_OK;
}

static changelog_status learn_body(cl_intake *intake, const cl_body *body, changelog_error *error)
{
    cl_cursor in = cl_preamble_learn(&intake->preamble, body);

    cl_packer_forget_tables(&intake->packer);
    return in.fault ? refuse_fault(intake, &in, error) : CHANGELOG_OK;
}

/* Pieces are not kept in memory, as only the frame after them tells whether they describe tables.
 */
static changelog_status learn_pieces(cl_intake *intake, changelog_error *error)
{
    cl_store *store = &intake->store;
    cl_unpacker unpacker = {.max_row_size = UINT64_MAX};
    changelog_status status;
    cl_unpacked frame;

    CL_TRY(cl_store_flush(store, error));
    CL_TRY(cl_input_attach(&unpacker.input, store->log.path,
                           cl_segment_name_of(store->label.id).text, store->fd, error));
    unpacker.input.limit = store->written;
    cl_input_seek(&unpacker.input, intake->run.pieces_offset);
    status = cl_unpacker_next(&unpacker, &frame, error);
    if (status == CHANGELOG_OK)
        status = learn_body(intake, &frame.part.body, error);
    else if (status > 0)
        status = refuse_gap(intake, "its pieces have left the segment", error);
    cl_unpacker_free(&unpacker);
    return status;
}

static changelog_status add_to_run(cl_intake *intake, cl_span bytes, const cl_unpacked *frame,
                                   changelog_error *error)
{
    if (!intake->run.open && intake->preamble_due) {
        CL_TRY(cl_preamble_write(&intake->preamble, &intake->store, error));
        intake->preamble_size = cl_store_size(&intake->store) - intake->store.next.size;
    }
    intake->run.open = true;
    if (frame->head.kind == CL_FRAME_PIECE && intake->run.pieces == 0)
        intake->run.pieces_offset = cl_store_size(&intake->store);
    intake->run.pieces += frame->head.kind == CL_FRAME_PIECE;
    CL_TRY(cl_store_append(&intake->store, bytes, error));
    if (frame->head.kind == CL_FRAME_PIECE)
        return CHANGELOG_OK;

    if (frame->part.flags & CL_FLAG_DESCRIBES) {
        CL_TRY(intake->run.pieces ? learn_pieces(intake, error)
                                  : learn_body(intake, &frame->part.body, error));
        /* If the run is dropped after all, its descriptions still count. */
        intake->preamble_due = true;
    }
    intake->run.from_server |= frame->head.xid || !(frame->part.flags & CL_FLAG_STANDALONE);
    intake->run.xid = frame->head.xid;
    intake->run.pieces = 0;
    if (frame->head.kind == CL_FRAME_PART)
        intake->run.changes += frame->head.count;
    return CHANGELOG_OK;
}

changelog_status cl_intake_release(cl_intake *intake, bool for_sync, changelog_error *error)
{
    bool is_block;
    cl_span bytes;

    if (cl_packer_count(&intake->packer) == 0)
        return CHANGELOG_OK;
    bytes = cl_packer_finish(&intake->packer, for_sync ? FEWEST_IN_BLOCK_AT_SYNC : FEWEST_IN_BLOCK,
                             &is_block);
    if (for_sync && !is_block)
        intake->loose_bytes += bytes.size;
    return cl_store_fulfil(&intake->store, bytes, error);
}

changelog_status cl_intake_roll(cl_intake *intake, changelog_error *error)
{
    const cl_durable *state = &intake->store.next;

    if (intake->run.open || state->last_lsn == state->segment)
        return CHANGELOG_OK;
    CL_TRY(cl_intake_release(intake, false, error));
    if (intake->packs && intake->loose_bytes > state->size / 4)
        cl_buffer_append(&intake->loose_ids, &state->segment, sizeof(state->segment));
    intake->loose_bytes = 0;
    intake->preamble_due = true;
    return cl_store_roll(&intake->store, error);
}

/* With very many tables, the preamble alone could otherwise fill every segment. */
static bool fills_segment(const cl_intake *intake, size_t more)
{
    return intake->store.next.size + more >= intake->segment_size + intake->preamble_size;
}

static changelog_status roll_if_full(cl_intake *intake, changelog_error *error)
{
    return fills_segment(intake, 0) ? cl_intake_roll(intake, error) : CHANGELOG_OK;
}

static changelog_status keep_run(cl_intake *intake, uint64_t lsn, int64_t time,
                                 changelog_error *error)
{
    cl_store_commit(&intake->store, lsn, time);
    memset(&intake->run, 0, sizeof(intake->run));
    intake->preamble_due = false;
    return roll_if_full(intake, error);
}

/* Whether the packer has taken the frame. It gets only a new transaction that needs no preamble. */
static bool offer_to_packer(cl_intake *intake, cl_span bytes, const cl_unpacked *frame)
{
    return intake->packs && !intake->run.open && intake->preamble.start.size &&
           !intake->preamble_due &&
           frame->head.lsn > CL_MAX(intake->store.next.last_lsn, intake->connection_lsn) &&
           cl_packer_wants(frame, bytes) &&
           cl_packer_add(&intake->packer, &intake->preamble, frame, bytes);
}

static changelog_status on_packed(cl_intake *intake, const cl_head *head, changelog_error *error)
{
    cl_durable *state = &intake->store.next;

    intake->connection_lsn = head->lsn;
    state->complete = CL_MAX(state->complete, head->lsn);
    cl_store_promise(&intake->store, head->lsn, head->time);
    if (!cl_packer_is_full(&intake->packer) && !fills_segment(intake, intake->packer.frames.size))
        return CHANGELOG_OK;
    CL_TRY(cl_intake_release(intake, false, error));
    return roll_if_full(intake, error);
}

static changelog_status refuse_position(const cl_intake *intake, const char *what, uint64_t lsn,
                                        changelog_error *error)
{
    return cl_fail(error, CHANGELOG_ERROR_ORDER, "Positions must rise from commit to commit.",
                   "cannot append the %s at " CL_LSN_FORMAT
                   " to log \"%s\", which has reached " CL_LSN_FORMAT,
                   what, CL_LSN_ARGUMENTS(lsn), intake->store.log.path,
                   CL_LSN_ARGUMENTS(intake->store.next.last_lsn));
}

static changelog_status on_commit(cl_intake *intake, const cl_head *head, changelog_error *error)
{
    cl_durable *state = &intake->store.next;
    bool repeat = head->lsn <= state->last_lsn;

    /* A transaction that a reload has overtaken must not pass for a repeat. */
    if (head->lsn <= intake->connection_lsn || (repeat && head->lsn > state->complete))
        return refuse_position(intake, "transaction", head->lsn, error);
    intake->connection_lsn = head->lsn;
    if (repeat)
        return drop_run(intake, error);
    state->complete = CL_MAX(state->complete, head->lsn);
    return keep_run(intake, head->lsn, cl_commit_time(head), error);
}

changelog_status cl_intake_commit_reload(cl_intake *intake, uint64_t lsn, int64_t time,
                                         changelog_error *error)
{
    cl_head head = {.kind = CL_FRAME_COMMIT,
                    .count = intake->run.changes,
                    .lsn = lsn,
                    .has_time = time != CHANGELOG_NO_TIME,
                    .time = time};

    if (!intake->run.changes || intake->run.pieces || intake->run.from_server)
        return cl_fail(error, CHANGELOG_ERROR_USAGE,
                       "Append STANDALONE PART frames with xid 0, between two transactions.",
                       "log \"%s\" has no whole reload to commit", intake->store.log.path);
    if (lsn <= intake->store.next.last_lsn)
        return refuse_position(intake, "reload", lsn, error);
    CL_TRY(cl_store_frame(&intake->store, &head, 0, (cl_span){0}, error));
    return keep_run(intake, lsn, time, error);
}

static changelog_status open_frame(cl_intake *intake, cl_input_frame *stored,
                                   changelog_error *error)
{
    cl_envelope_verdict verdict = stored->bytes.size
                                      ? cl_envelope_open(stored->bytes, &stored->envelope)
                                      : CL_ENVELOPE_NOT_A_FRAME;
    cl_frame_kind kind = stored->envelope.kind;

    if (verdict == CL_ENVELOPE_NOT_A_FRAME)
        return refuse(intake, CHANGELOG_ERROR_FOREIGN, "Use a slot of the plugin pg_changelog.",
                      "it is not from pg_changelog", error);
    if (verdict == CL_ENVELOPE_WHOLE && kind == CL_FRAME_BLOCK)
        return refuse(intake, CHANGELOG_ERROR_USAGE, "Append frames as the server sends them.",
                      "it is a block of another log", error);
    if (verdict == CL_ENVELOPE_OTHER_VERSION ||
        (verdict == CL_ENVELOPE_WHOLE && kind > CL_FRAME_BLOCK && kind < CL_FRAME_FIRST_SKIPPABLE))
        return refuse(intake, CHANGELOG_ERROR_VERSION,
                      "Upgrade libchangelog and the changelog command.", "it is in a newer format",
                      error);
    if (verdict != CL_ENVELOPE_WHOLE || stored->envelope.extent != stored->bytes.size)
        return refuse(intake, CHANGELOG_ERROR_DAMAGED, "Append one whole message at a time.",
                      "it fails its checksum, or is not exactly one frame", error);
    if (kind >= CL_FRAME_STREAM && kind <= CL_FRAME_COMMIT_PREPARED)
        return refuse(intake, CHANGELOG_ERROR_USAGE,
                      "Leave the option streaming off, and use a slot without two-phase decoding.",
                      "it belongs to a streamed or prepared transaction, and a log holds only "
                      "committed ones",
                      error);
    return CHANGELOG_OK;
}

changelog_status cl_intake_stored_frame(cl_intake *intake, const cl_input_frame *stored,
                                        changelog_error *error)
{
    cl_span bytes = stored->bytes;
    cl_unpacked frame;

    if (stored->envelope.kind >= CL_FRAME_FIRST_SKIPPABLE)
        return intake->run.open ? cl_store_append(&intake->store, bytes, error) : CHANGELOG_OK;
    CL_TRY(cl_unpacker_open(&intake->unpacker, stored, &frame, error));
    if (offer_to_packer(intake, bytes, &frame))
        return on_packed(intake, &frame.head, error);
    CL_TRY(cl_intake_release(intake, false, error));
    if (frame.head.kind == CL_FRAME_START)
        return on_start(intake, bytes, &frame, error);
    CL_TRY(check_order(intake, &frame, error));
    CL_TRY(add_to_run(intake, bytes, &frame, error));
    if (frame.head.kind == CL_FRAME_TABLES)
        return drop_run(intake, error);
    return frame.head.kind == CL_FRAME_COMMIT || frame.head.kind == CL_FRAME_BLOCK
               ? on_commit(intake, &frame.head, error)
               : CHANGELOG_OK;
}

changelog_status cl_intake_frame(cl_intake *intake, cl_span bytes, changelog_error *error)
{
    cl_input_frame stored = {.bytes = bytes};

    CL_TRY(open_frame(intake, &stored, error));
    return cl_intake_stored_frame(intake, &stored, error);
}
