#include "lib/reader.h"

#include <stdlib.h>

#define DEFAULT_SPOOL_MEMORY ((uint64_t)8 << 20)
#define IDLE_MEMORY ((size_t)64 << 10)
#define DEFAULT_MAX_ROW_SIZE ((uint64_t)4 << 30)

const char *changelog_version(void)
{
    return CHANGELOG_VERSION;
}

changelog_reader *changelog_reader_new(void)
{
    changelog_reader *reader = calloc(1, sizeof(*reader));

    if (reader) {
        reader->assembler.budget.limit = DEFAULT_SPOOL_MEMORY;
        reader->assembler.unpacker.max_row_size = DEFAULT_MAX_ROW_SIZE;
        reader->decoder.transaction = &reader->step.transaction;
    }
    return reader;
}

void changelog_reader_free(changelog_reader *reader)
{
    if (!reader)
        return;
    cl_decoder_free(&reader->decoder);
    cl_arena_free(&reader->slicer.arena);
    cl_assembler_free(&reader->assembler);
    cl_tail_close(reader->tail);
    cl_arena_free(&reader->option_arena);
    free(reader);
}

static cl_input *input_of(changelog_reader *reader)
{
    return &reader->assembler.unpacker.input;
}

void changelog_reader_resume(changelog_reader *reader, uint64_t lsn)
{
    reader->assembler.sequence.position = CL_MAX(reader->assembler.sequence.position, lsn);
}

void changelog_reader_on_warning(changelog_reader *reader, changelog_warning_handler *handler,
                                 void *context)
{
    reader->decoder.filters.warn = handler;
    reader->decoder.filters.warn_context = context;
}

static changelog_status refuse_mixture(changelog_error *error)
{
    return cl_fail(error, CHANGELOG_ERROR_USAGE, "Read each on its own.",
                   "a log cannot be read together with other input");
}

changelog_status cl_reader_add_log(changelog_reader *reader, const char *path, unsigned flags,
                                   bool exact, changelog_error *error)
{
    const cl_input *input = input_of(reader);

    if (reader->tail || input->files.size || input->fed || input->finished)
        return refuse_mixture(error);
    return cl_tail_open(path, flags & CHANGELOG_FOLLOW, exact, &reader->tail, error);
}

changelog_status changelog_reader_add_log(changelog_reader *reader, const char *path,
                                          unsigned flags, changelog_error *error)
{
    return cl_reader_add_log(reader, path, flags, false, error);
}

changelog_status changelog_reader_wait(changelog_reader *reader, int timeout_ms,
                                       changelog_error *error)
{
    if (!reader->tail)
        return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, "only a reader of a log can wait");
    return cl_tail_wait(reader->tail, timeout_ms, error);
}

changelog_status changelog_reader_add_file(changelog_reader *reader, const char *path,
                                           changelog_error *error)
{
    return reader->tail ? refuse_mixture(error) : cl_input_add(input_of(reader), path, -1, error);
}

changelog_status changelog_reader_add_fd(changelog_reader *reader, int fd, const char *name,
                                         changelog_error *error)
{
    if (reader->tail)
        return refuse_mixture(error);
    if (fd < 0)
        return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, "%d is not a file descriptor", fd);
    return cl_input_add(input_of(reader), name ? name : "input", fd, error);
}

changelog_status changelog_reader_feed(changelog_reader *reader, const void *bytes, size_t size,
                                       changelog_error *error)
{
    return reader->tail ? refuse_mixture(error)
                        : cl_input_feed(input_of(reader), (cl_span){bytes, size}, error);
}

changelog_status changelog_reader_feed_commit(changelog_reader *reader, uint64_t lsn,
                                              uint64_t changes, changelog_error *error)
{
    cl_head head = {.kind = CL_FRAME_COMMIT, .count = changes, .lsn = lsn};
    cl_buffer out = {0};
    cl_span frame = cl_frame_write(&out, &head, 0, (cl_span){0}, NULL);
    changelog_status status = out.failed
                                  ? cl_fail_memory(error)
                                  : changelog_reader_feed(reader, frame.data, frame.size, error);

    cl_buffer_free(&out);
    return status;
}

void changelog_reader_finish(changelog_reader *reader)
{
    if (input_of(reader)->files.size == 0 && !reader->tail)
        input_of(reader)->finished = true;
}

/* Decodes the current step's parts until one yields something; CHANGELOG_END if none does. */
static changelog_status load_changes(changelog_reader *reader, bool tables_only)
{
    reader->next_batch = reader->next_run = 0;
    reader->decoder.batch_count = reader->decoder.run_count = 0;
    while (reader->decoder.batch_count == 0) {
        cl_part part;

        CL_TRY(cl_assembler_next_part(&reader->assembler, &part, &reader->failure));
        CL_TRY(cl_decoder_load(&reader->decoder, &part, tables_only, input_of(reader),
                               &reader->failure));
    }
    return CHANGELOG_OK;
}

static changelog_status next_step(changelog_reader *reader)
{
    for (;;) {
        changelog_status status =
            cl_assembler_next(&reader->assembler, &reader->step, &reader->failure);

        if (status != CHANGELOG_AGAIN || !reader->tail)
            return status;
        CL_TRY(cl_tail_advance(reader->tail, &reader->assembler, &reader->failure));
    }
}

/* CHANGELOG_END if the step has nothing to deliver. */
static changelog_status load_step(changelog_reader *reader)
{
    const cl_step *step = &reader->step;
    changelog_status status;

    if (step->kind == CL_STEP_TRANSACTION && step->block_changes)
        return cl_slicer_cut(&reader->slicer, &reader->decoder, step->block_first,
                             step->block_changes, &reader->failure);
    status = load_changes(reader, step->kind == CL_STEP_START || step->kind == CL_STEP_TABLES);
    if (status < 0 || step->kind != CL_STEP_BLOCK)
        return status;
    CL_TRY(cl_slicer_begin(&reader->slicer, &reader->decoder, &reader->failure));
    return CHANGELOG_END;
}

static changelog_status advance(changelog_reader *reader)
{
    const cl_step *step = &reader->step;
    changelog_status status = load_changes(reader, true);

    while (status == CHANGELOG_END) {
        reader->sound_position = reader->assembler.sequence.position;
        CL_TRY(next_step(reader));
        if (step->kind == CL_STEP_START)
            reader->decoder.connection.count = 0;
        if (reader->decoder.filters.drop_contexts)
            reader->step.transaction.head.context = NULL;
        reader->decoder.next_seq = step->first_seq;
        status = load_step(reader);
        if (status == CHANGELOG_END && step->kind == CL_STEP_TRANSACTION && step->even_if_empty)
            return CHANGELOG_OK;
    }
    return status;
}

static changelog_status report(const changelog_reader *reader, changelog_status status,
                               changelog_error *error)
{
    if (status < 0 && error)
        *error = reader->failure;
    return status;
}

changelog_status changelog_reader_next(changelog_reader *reader, const changelog_transaction **txn,
                                       changelog_error *error)
{
    changelog_status status = reader->failure.code ? reader->failure.code : advance(reader);

    reader->started = true;
    reader->in_transaction = status == CHANGELOG_OK;
    *txn = reader->in_transaction ? &reader->step.transaction : NULL;
    return report(reader, status, error);
}

/* Makes sure that `*next` is below `*count`, by loading the transaction's next frame if need be. */
static changelog_status refill(changelog_reader *reader, const size_t *next, const size_t *count,
                               changelog_error *error)
{
    if (reader->failure.code)
        return report(reader, reader->failure.code, error);
    if (!reader->in_transaction)
        return CHANGELOG_END;
    return *next < *count ? CHANGELOG_OK : report(reader, load_changes(reader, false), error);
}

changelog_status cl_reader_next_run(changelog_reader *reader, size_t most, cl_run *run,
                                    changelog_error *error)
{
    cl_run *rest;

    CL_TRY(refill(reader, &reader->next_run, &reader->decoder.run_count, error));
    rest = &reader->decoder.runs[reader->next_run];
    *run = (cl_run){rest->batch, rest->first, CL_MIN(most, rest->count)};
    rest->first += run->count;
    rest->count -= run->count;
    reader->next_run += rest->count == 0;
    return CHANGELOG_OK;
}

changelog_status changelog_reader_next_change(changelog_reader *reader, changelog_change *change,
                                              changelog_error *error)
{
    cl_run run;

    CL_TRY(cl_reader_next_run(reader, 1, &run, error));
    *change = (changelog_change){run.batch, run.first};
    return CHANGELOG_OK;
}

changelog_status changelog_reader_next_batch(changelog_reader *reader,
                                             const changelog_batch **batch, changelog_error *error)
{
    CL_TRY(refill(reader, &reader->next_batch, &reader->decoder.batch_count, error));
    *batch = reader->decoder.batches[reader->next_batch++];
    return CHANGELOG_OK;
}

void cl_reader_shrink(changelog_reader *reader)
{
    cl_decoder *decoder = &reader->decoder;
    cl_input *input = input_of(reader);

    if (decoder->body.capacity + decoder->arena.total + decoder->scratch.total > IDLE_MEMORY) {
        cl_buffer_free(&decoder->body);
        cl_arena_free(&decoder->arena);
        cl_arena_free(&decoder->scratch);
        cl_arena_free(&reader->slicer.arena);
        cl_arena_free(&reader->assembler.unpacker.arena);
    }
    if (input->attached && input->at == input->bytes.size && input->bytes.capacity > IDLE_MEMORY) {
        input->base += input->at;
        input->at = 0;
        cl_buffer_free(&input->bytes);
    }
}

uint64_t changelog_reader_position(const changelog_reader *reader)
{
    return reader->failure.code ? reader->sound_position : reader->assembler.sequence.position;
}

uint64_t changelog_reader_confirmable(const changelog_reader *reader, uint64_t keepalive_lsn)
{
    uint64_t lsn = changelog_reader_position(reader);

    if (!reader->failure.code && cl_assembler_cut_off_bytes(&reader->assembler) == 0 &&
        reader->assembler.block.commit_count == 0)
        lsn = CL_MAX(lsn, keepalive_lsn);
    for (const cl_pending *each = reader->assembler.pending; each; each = each->next)
        if (each->prepare.lsn)
            lsn = CL_MIN(lsn, each->prepare.lsn);
    return lsn;
}

const char *changelog_reader_source(const changelog_reader *reader, const char *name)
{
    return cl_start_get(&reader->assembler.sequence.source, name);
}

uint64_t changelog_reader_count(const changelog_reader *reader, changelog_counter counter)
{
    const cl_assembler *assembler = &reader->assembler;
    uint64_t undecided = 0;

    switch (counter) {
    case CHANGELOG_COUNT_BYTES:
        return cl_input_offset(&assembler->unpacker.input);
    case CHANGELOG_COUNT_FRAMES:
        return assembler->unpacker.frames;
    case CHANGELOG_COUNT_BODY_BYTES:
        return assembler->unpacker.body_bytes;
    case CHANGELOG_COUNT_CONNECTIONS:
        return assembler->sequence.connections;
    case CHANGELOG_COUNT_REPEATS:
        return assembler->repeats;
    case CHANGELOG_COUNT_INTERRUPTED:
        return assembler->interruptions;
    case CHANGELOG_COUNT_CUT_OFF_BYTES:
        return cl_assembler_cut_off_bytes(assembler);
    case CHANGELOG_COUNT_UNDECIDED:
        for (const cl_pending *each = assembler->pending; each; each = each->next)
            undecided += each->streamed;
        return undecided;
    }
    return 0;
}
