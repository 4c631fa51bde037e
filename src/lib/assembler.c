#include "lib/assembler.h"

#include "lib/render/json.h"

#include <stdlib.h>

/* Beyond what max_connections and max_prepared_transactions allow in practice. */
#define MOST_PENDING 16384

/* Handlers return CHANGELOG_OK when they have filled in the step, and this when they have not. */
#define NO_STEP CHANGELOG_AGAIN

static void free_pending(cl_pending *pending)
{
    if (!pending)
        return;
    cl_spool_clear(&pending->spool);
    cl_arena_free(&pending->strings);
    free(pending);
}

static cl_pending *unlink_pending(cl_assembler *assembler, cl_pending *pending)
{
    for (cl_pending **link = &assembler->pending; *link; link = &(*link)->next) {
        if (*link == pending) {
            *link = pending->next;
            break;
        }
    }
    if (assembler->run == pending)
        assembler->run = NULL;
    return pending;
}

void cl_assembler_free(cl_assembler *assembler)
{
    while (assembler->pending)
        free_pending(unlink_pending(assembler, assembler->pending));
    free_pending(assembler->ended);
    cl_buffer_free(&assembler->storage);
    cl_sequence_free(&assembler->sequence);
    cl_unpacker_free(&assembler->unpacker);
    free(assembler->budget.directory);
}

static cl_pending *find_streamed(const cl_assembler *assembler, uint32_t xid)
{
    cl_pending *pending = assembler->pending;

    while (pending && !(pending->streamed && pending->xid == xid))
        pending = pending->next;
    return pending;
}

static changelog_status malformed(const cl_assembler *assembler, const cl_unpacked *frame,
                                  const char *problem, changelog_error *error)
{
    cl_cursor in = {.fault = CL_FAULT_MALFORMED, .problem = problem};

    return cl_input_fault(&assembler->unpacker.input, frame->part.offset, &in, error);
}

static changelog_status incomplete(const cl_assembler *assembler, const cl_unpacked *frame,
                                   const char *missing, changelog_error *error)
{
    return cl_fail_incomplete(&assembler->unpacker.input, frame->part.offset, missing, error);
}

static changelog_status add_pending(cl_assembler *assembler, const cl_unpacked *frame,
                                    cl_pending **added, changelog_error *error)
{
    size_t count = 0;

    for (const cl_pending *each = assembler->pending; each; each = each->next)
        count++;
    if (count == MOST_PENDING)
        return malformed(assembler, frame, "too many transactions are open at once", error);
    *added = malloc(sizeof(cl_pending));
    if (!*added)
        return cl_fail_memory(error);
    **added = (cl_pending){.next = assembler->pending,
                           .xid = frame->head.xid,
                           .streamed = frame->head.kind != CL_FRAME_PART,
                           .offset = frame->part.offset,
                           .in_place = frame->head.kind == CL_FRAME_PART &&
                                       assembler->unpacker.input.attached};
    cl_spool_init(&(*added)->spool, &assembler->budget);
    assembler->pending = *added;
    return CHANGELOG_OK;
}

/* A step that tells a consumer of uncommitted changes what became of them. */
static changelog_status notify(const cl_assembler *assembler, changelog_outcome outcome,
                               const cl_head *head, cl_step *step)
{
    *step = (cl_step){
        CL_STEP_TRANSACTION, {outcome, *head}, .even_if_empty = outcome != CHANGELOG_IN_PROGRESS};
    step->transaction.head.lsn = 0;
    return assembler->uncommitted ? CHANGELOG_OK : NO_STEP;
}

static void use_single_part(cl_assembler *assembler, const cl_part *part)
{
    assembler->has_single_part = part->body.bytes.size > 0;
    assembler->single_part = *part;
}

static changelog_status on_start(cl_assembler *assembler, const cl_unpacked *frame, cl_step *step,
                                 changelog_error *error)
{
    cl_pending *next;

    if (frame->part.flags)
        return malformed(assembler, frame, "a start frame has flags", error);
    CL_TRY(cl_sequence_start(&assembler->sequence, &assembler->unpacker.input, frame->part.offset,
                             frame->part.body.bytes, error));
    assembler->interruptions += frame->interrupts || assembler->run;
    for (cl_pending *pending = assembler->pending; pending; pending = next) {
        next = pending->next;
        if (pending->prepare.lsn)
            continue;
        if (pending->streamed && assembler->uncommitted) {
            pending->abandoned = true;
            assembler->abandoned++;
        } else {
            free_pending(unlink_pending(assembler, pending));
        }
    }
    step->kind = CL_STEP_START;
    return CHANGELOG_OK;
}

static changelog_status on_changes(cl_assembler *assembler, const cl_unpacked *frame, cl_step *step,
                                   changelog_error *error)
{
    bool streamed = frame->head.kind == CL_FRAME_STREAM;
    cl_pending *pending = streamed ? find_streamed(assembler, frame->head.xid) : assembler->run;

    if (frame->head.count == 0 || frame->head.count > CL_MAX_CHANGES ||
        (streamed && !(frame->part.flags & CL_FLAG_STANDALONE)))
        return malformed(assembler, frame, "its head does not fit its kind", error);
    if (frame->part.body.bytes.size == 0)
        return incomplete(assembler, frame, "the body of a frame", error);
    if (!pending)
        CL_TRY(add_pending(assembler, frame, &pending, error));
    if (pending->prepare.lsn)
        return NO_STEP;
    if (!streamed)
        assembler->run = pending;
    pending->changes += frame->head.count;
    if (streamed && assembler->uncommitted) {
        use_single_part(assembler, &frame->part);
        notify(assembler, CHANGELOG_IN_PROGRESS, &frame->head, step);
        step->first_seq = pending->changes - frame->head.count;
        return CHANGELOG_OK;
    }
    if (!pending->in_place)
        CL_TRY(cl_spool_append(&pending->spool, &frame->part, error));
    return NO_STEP;
}

static changelog_status on_rollback(cl_assembler *assembler, const cl_unpacked *frame,
                                    cl_step *step, changelog_error *error)
{
    cl_pending *pending = find_streamed(assembler, frame->head.xid);
    uint64_t kept = frame->head.count;

    if (kept == CL_KEEP_NOTHING) {
        if (!pending)
            return NO_STEP;
        free_pending(unlink_pending(assembler, pending));
        return notify(assembler, CHANGELOG_ABORTED, &frame->head, step);
    }
    if (pending && pending->prepare.lsn)
        return NO_STEP;
    if (!pending || kept > pending->changes)
        return incomplete(assembler, frame, "the beginning of a transaction", error);
    CL_TRY(cl_spool_withdraw(&pending->spool, pending->changes - kept, error));
    pending->changes = kept;
    return notify(assembler, CHANGELOG_ROLLED_BACK, &frame->head, step);
}

static changelog_status on_prepare(cl_assembler *assembler, const cl_unpacked *frame, cl_step *step,
                                   changelog_error *error)
{
    cl_pending *pending = find_streamed(assembler, frame->head.xid);

    if (!pending)
        CL_TRY(add_pending(assembler, frame, &pending, error));
    if (pending->prepare.lsn)
        return NO_STEP;
    if (pending->changes != frame->head.count)
        return incomplete(assembler, frame, "part of a transaction", error);
    pending->prepare = frame->head;
    pending->strings = assembler->unpacker.arena;
    assembler->unpacker.arena = (cl_arena){0};
    return notify(assembler, CHANGELOG_PREPARED, &frame->head, step);
}

/* Finds what a commit completes, and takes it off the list. */
static cl_pending *take_committed(cl_assembler *assembler, const cl_unpacked *frame)
{
    cl_pending *streamed = find_streamed(assembler, frame->head.xid);

    if (streamed)
        unlink_pending(assembler, streamed);
    if (!assembler->run && frame->part.body.bytes.size == 0)
        return streamed;
    /* A slot without two-phase decoding sends a prepared transaction again, whole. */
    free_pending(streamed);
    return assembler->run ? unlink_pending(assembler, assembler->run) : NULL;
}

static changelog_status check_commit(const cl_assembler *assembler, const cl_unpacked *frame,
                                     bool repeat, changelog_error *error)
{
    const cl_pending *ended = assembler->ended;

    if (ended && ended->prepare.lsn)
        return CHANGELOG_OK;
    if (frame->head.kind == CL_FRAME_COMMIT_PREPARED)
        return repeat ? CHANGELOG_OK
                      : incomplete(assembler, frame, "a prepared transaction", error);
    if (frame->head.count != (ended ? ended->changes : 0) ||
        (frame->part.flags && frame->part.body.bytes.size == 0 &&
         !(frame->part.flags & CL_FLAG_ESCAPED)))
        return incomplete(assembler, frame, "part of a transaction", error);
    return CHANGELOG_OK;
}

static void inherit_from_prepare(cl_head *commit, const cl_head *prepare)
{
    commit->has_origin = prepare->has_origin;
    commit->origin = prepare->origin;
    commit->origin_lsn = prepare->origin_lsn;
    commit->context = prepare->context;
}

static changelog_status on_commit(cl_assembler *assembler, const cl_unpacked *frame, cl_step *step,
                                  changelog_error *error)
{
    cl_pending *ended = assembler->ended = take_committed(assembler, frame);
    bool seen_early = ended && ended->streamed && assembler->uncommitted;
    bool repeat;

    CL_TRY(cl_sequence_commit(&assembler->sequence, &assembler->unpacker.input, frame->part.offset,
                              frame->head.lsn, &repeat, error));
    CL_TRY(check_commit(assembler, frame, repeat, error));
    if (!ended)
        use_single_part(assembler, &frame->part);
    else if (frame->part.body.bytes.size && !ended->in_place)
        CL_TRY(cl_spool_append(&ended->spool, &frame->part, error));

    assembler->repeats += repeat;
    if (repeat && seen_early)
        return notify(assembler, CHANGELOG_ABORTED, &frame->head, step);
    *step = (cl_step){repeat ? CL_STEP_TABLES : CL_STEP_TRANSACTION,
                      {CHANGELOG_COMMITTED, frame->head},
                      .even_if_empty = seen_early};
    if (ended && ended->prepare.lsn)
        inherit_from_prepare(&step->transaction.head, &ended->prepare);
    return CHANGELOG_OK;
}

/* A block that holds only repeats is not even decompressed. */
static changelog_status on_block(cl_assembler *assembler, const cl_unpacked *frame, cl_step *step,
                                 changelog_error *error)
{
    if (frame->part.body.bytes.size == 0 ||
        (frame->part.flags & (CL_FLAG_DESCRIBES | CL_FLAG_STANDALONE)))
        return malformed(assembler, frame, "its flags or body do not fit a block", error);
    assembler->block = frame->head;
    assembler->block.count = 0;
    assembler->block_offset = frame->part.offset;
    if (frame->head.lsn <= assembler->sequence.position)
        return NO_STEP;
    use_single_part(assembler, &frame->part);
    *step = (cl_step){.kind = CL_STEP_BLOCK};
    return CHANGELOG_OK;
}

static changelog_status next_of_block(cl_assembler *assembler, cl_step *step,
                                      changelog_error *error)
{
    cl_head *block = &assembler->block;
    const cl_head *commit = block->commits++;
    bool repeat;

    block->commit_count--;
    block->count += commit->count;
    CL_TRY(cl_sequence_commit(&assembler->sequence, &assembler->unpacker.input,
                              assembler->block_offset, commit->lsn, &repeat, error));
    assembler->repeats += repeat;
    if (repeat)
        return NO_STEP;
    *step = (cl_step){CL_STEP_TRANSACTION,
                      {CHANGELOG_COMMITTED, *commit},
                      .block_changes = commit->count,
                      .block_first = block->count - commit->count};
    return CHANGELOG_OK;
}

static changelog_status handle(cl_assembler *assembler, const cl_unpacked *frame, cl_step *step,
                               changelog_error *error)
{
    cl_frame_kind kind = frame->head.kind;
    const cl_pending *run = assembler->run;

    if (kind == CL_FRAME_START)
        return on_start(assembler, frame, step, error);
    if (assembler->sequence.connections == 0 && frame->part.body.bytes.size &&
        !(frame->part.flags & CL_FLAG_STANDALONE))
        return incomplete(assembler, frame, "the start frame", error);
    if (run && ((kind != CL_FRAME_PART && kind != CL_FRAME_COMMIT) || frame->head.xid != run->xid))
        return incomplete(assembler, frame, "the end of a transaction", error);
    switch (kind) {
    case CL_FRAME_PART:
    case CL_FRAME_STREAM:
        return on_changes(assembler, frame, step, error);
    case CL_FRAME_ROLLBACK:
        return on_rollback(assembler, frame, step, error);
    case CL_FRAME_PREPARE:
        return on_prepare(assembler, frame, step, error);
    case CL_FRAME_TABLES:
        use_single_part(assembler, &frame->part);
        step->kind = CL_STEP_TABLES;
        return CHANGELOG_OK;
    case CL_FRAME_BLOCK:
        return on_block(assembler, frame, step, error);
    default:
        return on_commit(assembler, frame, step, error);
    }
}

static changelog_status report_abandoned(cl_assembler *assembler, cl_step *step)
{
    cl_pending *pending = assembler->pending;

    while (!pending->abandoned)
        pending = pending->next;
    assembler->abandoned--;
    assembler->ended = unlink_pending(assembler, pending);
    return notify(assembler, CHANGELOG_ABORTED, &(cl_head){.xid = pending->xid}, step);
}

changelog_status cl_assembler_next(cl_assembler *assembler, cl_step *step, changelog_error *error)
{
    cl_head *head = &step->transaction.head;
    changelog_status status;

    free_pending(assembler->ended);
    assembler->ended = NULL;
    assembler->has_single_part = false;
    assembler->spool_at = 0;
    cl_buffer_reset(&assembler->storage, assembler->budget.limit);
    if (assembler->abandoned)
        return report_abandoned(assembler, step);
    do {
        cl_unpacked frame;

        if (assembler->block.commit_count) {
            status = next_of_block(assembler, step, error);
            continue;
        }
        CL_TRY(cl_unpacker_next(&assembler->unpacker, &frame, error));
        status = handle(assembler, &frame, step, error);
    } while (status == NO_STEP);

    if (status == CHANGELOG_OK && step->kind == CL_STEP_TRANSACTION && head->context &&
        !(head->context = cl_json_sanitize(head->context, &assembler->unpacker.arena)))
        return cl_fail_memory(error);
    return status;
}

static changelog_status read_again(cl_unpacker *unpacker, cl_pending *run, cl_part *part,
                                   changelog_error *error)
{
    uint64_t frames = unpacker->frames;
    uint64_t body_bytes = unpacker->body_bytes;
    changelog_status status;
    cl_unpacked frame;

    if (!run->end) {
        run->end = cl_input_offset(&unpacker->input);
        run->strings = unpacker->arena;
        unpacker->arena = (cl_arena){0};
        cl_input_seek(&unpacker->input, run->offset);
    }
    if (cl_input_offset(&unpacker->input) >= run->end)
        return CHANGELOG_END;
    status = cl_unpacker_next(unpacker, &frame, error);
    unpacker->frames = frames;
    unpacker->body_bytes = body_bytes;
    if (status != CHANGELOG_OK)
        return status < 0 ? status
                          : cl_fail_incomplete(&unpacker->input, run->offset,
                                               "the end of a transaction", error);
    *part = frame.part;
    return part->body.bytes.size ? CHANGELOG_OK : CHANGELOG_END;
}

changelog_status cl_assembler_next_part(cl_assembler *assembler, cl_part *part,
                                        changelog_error *error)
{
    if (assembler->has_single_part) {
        assembler->has_single_part = false;
        *part = assembler->single_part;
        return CHANGELOG_OK;
    }
    if (!assembler->ended)
        return CHANGELOG_END;
    if (assembler->ended->in_place)
        return read_again(&assembler->unpacker, assembler->ended, part, error);
    return cl_spool_read(&assembler->ended->spool, &assembler->spool_at, &assembler->storage, part,
                         error);
}

uint64_t cl_assembler_cut_off_bytes(const cl_assembler *assembler)
{
    const cl_unpacker *unpacker = &assembler->unpacker;

    return cl_input_size(&unpacker->input) - (assembler->run ? assembler->run->offset
                                              : unpacker->piece_count
                                                  ? unpacker->pieces_offset
                                                  : cl_input_offset(&unpacker->input));
}
