#include "lib/decoder.h"

#include "lib/rows.h"

#define KEPT_BODY_SIZE ((size_t)4 << 20)

/* The body of one frame, split into its fields. */
typedef struct contents {
    cl_batch *batches;
    size_t batch_count;
    size_t changes;
    cl_span order;
    cl_catalog *catalog;
} contents;

void cl_decoder_free(cl_decoder *decoder)
{
    cl_catalog_free(&decoder->connection);
    cl_catalog_free(&decoder->standalone);
    cl_buffer_free(&decoder->body);
    cl_arena_free(&decoder->arena);
    cl_arena_free(&decoder->scratch);
}

static cl_cursor open_body(cl_decoder *decoder, const cl_part *part)
{
    size_t size = part->body.plain_size;
    cl_cursor in = cl_cursor_over(part->body.bytes);
    uint8_t *plain;

    if (part->stable && !part->body.compressed)
        return in;
    cl_buffer_reset(&decoder->body, CL_MAX(KEPT_BODY_SIZE, 2 * size));
    plain = cl_buffer_reserve(&decoder->body, size);
    if (!plain)
        cl_out_of_memory(&in);
    else if (!cl_body_expand(&part->body, plain))
        cl_malformed(&in, "its body does not decompress");
    else
        in = cl_cursor_over((cl_span){plain, size});
    return in;
}

static void read_batches(cl_cursor *in, cl_arena *arena, contents *frame)
{
    frame->batch_count = cl_read_array(in, 0);
    if (frame->batch_count > CL_MAX_CHANGES)
        cl_malformed(in, "it has too many changes");
    frame->batches = cl_cursor_alloc(in, arena, frame->batch_count * sizeof(cl_batch));
    for (size_t i = 0; i < frame->batch_count && !in->fault; i++)
        if (cl_batch_read(in, arena, &frame->batches[i]))
            frame->changes += frame->batches[i].header.rows;
    if (frame->changes > CL_MAX_CHANGES)
        cl_malformed(in, "it has too many changes");
}

static changelog_status read_contents(cl_decoder *decoder, cl_cursor *in, unsigned flags,
                                      contents *frame, changelog_error *error)
{
    size_t length = cl_read_array(in, 1);

    frame->catalog = flags & CL_FLAG_STANDALONE ? &decoder->standalone : &decoder->connection;
    decoder->standalone.count = 0;
    read_batches(in, &decoder->arena, frame);
    if (length > 1 && !cl_read_nil(in))
        frame->order = cl_skip(in, 1);
    if (length <= 2 || cl_read_nil(in))
        return CHANGELOG_OK;
    if (!(flags & (CL_FLAG_STANDALONE | CL_FLAG_DESCRIBES)))
        cl_malformed(in, "it describes tables without saying so");
    for (size_t left = cl_read_array(in, 0); left && !in->fault; left--)
        CL_TRY(cl_catalog_define(frame->catalog, in, &decoder->filters, error));
    return CHANGELOG_OK;
}

/* Makes an undecoded batch for each stored one, with no rows yet. */
static changelog_batch *begin_batches(cl_decoder *decoder, cl_cursor *in, const contents *frame)
{
    changelog_batch *batches =
        cl_cursor_alloc(in, &decoder->arena, frame->batch_count * sizeof(*batches));
    uint64_t *seqs = cl_cursor_alloc(in, &decoder->arena, frame->changes * sizeof(*seqs));
    changelog_vector *unknown = cl_cursor_alloc(in, &decoder->arena, sizeof(*unknown));
    uint8_t *marks = cl_cursor_alloc(in, &decoder->arena, 2 * frame->changes);

    if (in->fault)
        return NULL;
    *unknown = (changelog_vector){{.tags = memset(marks, CL_ABSENT, frame->changes)},
                                  memset(marks + frame->changes, CHANGELOG_UNKNOWN, frame->changes),
                                  0};
    for (size_t i = 0; i < frame->batch_count; seqs += frame->batches[i++].header.rows) {
        batches[i] = (changelog_batch){.transaction = decoder->transaction,
                                       .header = frame->batches[i].header,
                                       .encoded_size = frame->batches[i].size,
                                       .body_end = in->end,
                                       .seqs = seqs,
                                       .unknown = unknown};
        batches[i].header.rows = 0;
    }
    return batches;
}

/* Both deal the first `kept` changes out to their batches. */
static void number_in_turn(uint64_t seq, const contents *frame, size_t kept,
                           changelog_batch *batches)
{
    for (size_t i = 0; i < frame->batch_count; i++) {
        size_t rows = CL_MIN(kept, frame->batches[i].header.rows);
        uint64_t *seqs = batches[i].seqs;

        for (size_t row = 0; row < rows; row++)
            seqs[row] = seq++;
        batches[i].header.rows = rows;
        kept -= rows;
    }
}

static void number_interleaved(cl_decoder *decoder, cl_cursor *in, const contents *frame,
                               size_t kept, changelog_batch *batches)
{
    cl_cursor stored = cl_cursor_over(frame->order);
    const int64_t *order =
        cl_indexes_read(&stored, &decoder->scratch, frame->changes, frame->batch_count);

    cl_inherit_fault(in, &stored);
    for (size_t i = 0; order && i < kept && !in->fault; i++) {
        changelog_batch *batch = &batches[order[i]];

        if (batch->header.rows == frame->batches[order[i]].header.rows)
            cl_malformed(in, "its order does not fit its batches");
        else
            batch->seqs[batch->header.rows++] = decoder->next_seq + i;
    }
}

static bool wants_event(const cl_decoder *decoder, const changelog_batch *batch)
{
    const cl_event *event = &batch->event;
    cl_relation named[] = {event->table, event->partition};

    if (batch->header.op == CHANGELOG_MESSAGE)
        return !decoder->filters.drop_messages;
    if (batch->header.op == CHANGELOG_DDL)
        return cl_filters_want(&decoder->filters,
                               (cl_lineage){named, event->partition.name ? 2 : 1});
    return batch->table != NULL;
}

static void decode_event(cl_decoder *decoder, cl_cursor *in, changelog_batch *batch)
{
    cl_event *event = &batch->event;
    bool wanted = wants_event(decoder, batch);

    /* The flag must not join this table to an earlier statement when those between are dropped. */
    if (batch->header.op == CHANGELOG_TRUNCATE) {
        decoder->in_truncate &= (event->flags & CHANGELOG_TRUNCATE_CONTINUES) != 0;
        if (!decoder->in_truncate)
            event->flags &= ~(unsigned)CHANGELOG_TRUNCATE_CONTINUES;
        decoder->in_truncate |= wanted;
    }
    if (!wanted) {
        batch->header.rows = 0;
    } else if (batch->header.op == CHANGELOG_MESSAGE) {
        batch->message = cl_cursor_alloc(in, &decoder->arena, 2 * sizeof(changelog_vector));
        if (!batch->message)
            return;
        cl_vector_of_cell(in, CHANGELOG_KIND_TEXT, &event->prefix, &decoder->arena,
                          &batch->message[0]);
        cl_vector_of_cell(in, CHANGELOG_KIND_BYTEA, &event->content, &decoder->arena,
                          &batch->message[1]);
    }
}

/* Returns how many cells the stored batch has. */
static size_t decode_batch(cl_decoder *decoder, cl_cursor *in, const contents *frame,
                           const cl_batch *stored, size_t cells_left, changelog_batch *batch)
{
    const cl_catalog_entry *entry = cl_catalog_find(frame->catalog, stored->header.ref);
    size_t cells =
        entry && !stored->event ? stored->header.rows * entry->sent->description.column_count : 0;
    const changelog_table *shown = entry ? entry->shown : NULL;
    const cl_filters *filters = &decoder->filters;

    if (stored->header.op == CHANGELOG_DDL)
        batch->ddl_table = shown;
    else
        batch->table = shown;
    if (!entry && stored->header.ref != CL_NO_REF) {
        cl_malformed(in,
                     "it uses a table that was never described, so earlier frames may be missing");
    } else if (cells > cells_left) {
        cl_malformed(in, "it has too many cells");
    } else if (stored->event) {
        batch->event = *stored->event;
        decode_event(decoder, in, batch);
    } else if (!batch->table) {
        batch->header.rows = 0;
    } else if (!filters->needs_values || filters->needs_values(shown, filters->needs_context)) {
        cl_rows_decode(in, stored, entry, batch->header.rows, &decoder->arena, &decoder->scratch,
                       batch);
    }
    return cells;
}

static void order_interleaved(cl_decoder *decoder, size_t kept)
{
    cl_run *runs = memset(decoder->runs, 0, kept * sizeof(cl_run));

    for (size_t i = 0; i < decoder->batch_count; i++) {
        const changelog_batch *batch = decoder->batches[i];

        for (size_t row = 0; row < batch->header.rows; row++)
            runs[batch->seqs[row] - decoder->next_seq] = (cl_run){batch, row, 1};
    }
    for (size_t i = 0; i < kept; i++)
        if (runs[i].batch)
            runs[decoder->run_count++] = runs[i];
}

static void decode_changes(cl_decoder *decoder, cl_cursor *in, const contents *frame, size_t kept)
{
    changelog_batch *batches = begin_batches(decoder, in, frame);
    bool interleaved = frame->order.size > 0;
    size_t cells = 0;
    uint64_t repeated_bytes = 0;

    decoder->batches = (changelog_batch **)cl_cursor_alloc(in, &decoder->arena,
                                                           frame->batch_count * sizeof(void *));
    decoder->runs = cl_cursor_alloc(in, &decoder->arena,
                                    (interleaved ? kept : frame->batch_count) * sizeof(cl_run));
    if (!batches || in->fault)
        return;
    if (interleaved)
        number_interleaved(decoder, in, frame, kept, batches);
    else
        number_in_turn(decoder->next_seq, frame, kept, batches);
    for (size_t i = 0; i < frame->batch_count && !in->fault; i++) {
        changelog_batch *batch = &batches[i];

        if (batch->header.rows)
            cells +=
                decode_batch(decoder, in, frame, &frame->batches[i], CL_MAX_CELLS - cells, batch);
        /* Otherwise a few bytes could stand for more rows than any consumer can hold. */
        if ((repeated_bytes += batch->repeated_bytes) > CL_MAX_BODY_SIZE)
            cl_malformed(in, "it repeats strings beyond the limit");
        if (batch->header.rows == 0)
            continue;
        decoder->batches[decoder->batch_count++] = batch;
        if (!interleaved)
            decoder->runs[decoder->run_count++] = (cl_run){batch, 0, batch->header.rows};
    }
    if (interleaved)
        order_interleaved(decoder, kept);
    decoder->next_seq += kept;
}

changelog_status cl_decoder_load(cl_decoder *decoder, const cl_part *part, bool tables_only,
                                 const cl_input *input, changelog_error *error)
{
    contents frame = {0};
    cl_cursor in;

    decoder->batch_count = decoder->run_count = 0;
    if (tables_only && !(part->flags & CL_FLAG_DESCRIBES))
        return CHANGELOG_OK;
    cl_arena_reset(&decoder->arena);
    cl_arena_reset(&decoder->scratch);
    in = open_body(decoder, part);
    CL_TRY(read_contents(decoder, &in, part->flags, &frame, error));
    if (part->count != CL_UNCOUNTED && part->count != frame.changes)
        cl_malformed(&in, "its head and body disagree on the number of changes");
    if (!in.fault && !tables_only)
        decode_changes(decoder, &in, &frame, (size_t)CL_MIN(part->kept, frame.changes));
    if (!in.fault)
        return CHANGELOG_OK;
    decoder->batch_count = decoder->run_count = 0;
    return cl_input_fault(input, part->offset, &in, error);
}
