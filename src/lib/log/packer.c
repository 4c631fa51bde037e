/*
 * Cells are copied as they are stored, absent ones too, so a block says exactly what its frames
 * did. Packing is never needed. After any trouble, even a lack of memory, the frames themselves are
 * kept.
 */
#include "lib/log/packer.h"

#include "format/description.h"

#define LARGEST_SMALL_FRAME ((size_t)4 << 10)
#define MOST_SMALL_CHANGES 256
#define BLOCK_SIZE ((size_t)256 << 10)

typedef struct known_shape {
    uint64_t generation; /* plus 1 */
    cl_shape shape;
} known_shape;

/* A batch of the transaction at hand, with its cells row by row. */
typedef struct small_batch {
    cl_batch stored;
    cl_shape *shape;
    cl_cell *after;
    cl_cell *changed;
    cl_cell *before;
    size_t before_columns;
    size_t taken;
} small_batch;

void cl_packer_free(cl_packer *packer)
{
    cl_buffer_free(&packer->frames);
    cl_buffer_free(&packer->commits);
    cl_arena_free(&packer->strings);
    cl_builder_free(&packer->builder);
    cl_buffer_free(&packer->shapes);
    cl_arena_free(&packer->kinds);
    cl_arena_free(&packer->decoded);
    cl_arena_free(&packer->scratch);
    cl_buffer_free(&packer->body);
    cl_buffer_free(&packer->block);
    cl_buffer_free(&packer->compressor);
}

bool cl_packer_wants(const cl_unpacked *frame, cl_span bytes)
{
    const cl_head *head = &frame->head;

    return head->kind == CL_FRAME_COMMIT && head->count == 0 && head->has_time &&
           !(frame->part.flags & (CL_FLAG_DESCRIBES | CL_FLAG_STANDALONE)) &&
           frame->part.body.plain_size > 0 &&
           CL_MAX(frame->part.body.plain_size, bytes.size) <= LARGEST_SMALL_FRAME;
}

bool cl_packer_is_full(const cl_packer *packer)
{
    const cl_builder *builder = &packer->builder;

    return CL_MAX(builder->size, packer->frames.size) >= BLOCK_SIZE ||
           builder->changes + MOST_SMALL_CHANGES > CL_MAX_CHANGES ||
           builder->cells + (size_t)MOST_SMALL_CHANGES * CL_MAX_COLUMNS > CL_MAX_CELLS;
}

void cl_packer_forget_tables(cl_packer *packer)
{
    packer->generation++;
    cl_arena_reset(&packer->kinds);
}

/* The shapes must not move while a transaction points to them. */
static bool make_room_for_shapes(cl_packer *packer, const cl_preamble *preamble)
{
    while (packer->shapes.size < cl_preamble_count(preamble) * sizeof(known_shape) &&
           !packer->shapes.failed)
        cl_buffer_append(&packer->shapes, &(known_shape){0}, sizeof(known_shape));
    return !packer->shapes.failed;
}

static cl_shape *shape_of(cl_packer *packer, const cl_preamble *preamble, uint32_t ref)
{
    cl_description description;
    known_shape *known;
    uint8_t *kinds;
    cl_cursor in;

    if (ref >= cl_preamble_count(preamble))
        return NULL;
    known = (known_shape *)packer->shapes.data + ref;
    if (known->generation == packer->generation + 1)
        return &known->shape;
    in = cl_cursor_over(cl_preamble_description(preamble, ref));
    if (!cl_description_read(&in, &packer->decoded, &description) ||
        !(kinds = cl_arena_alloc(&packer->kinds, description.column_count)))
        return NULL;
    for (size_t i = 0; i < description.column_count; i++)
        kinds[i] = (uint8_t)description.columns[i].kind;
    *known = (known_shape){
        packer->generation + 1,
        {.kinds = kinds, .columns = description.column_count, .described = true, .ref = ref}};
    return &known->shape;
}

/* Reads a vector into every `stride`th cell. */
static void read_column(cl_packer *packer, cl_cursor *in, changelog_kind kind, size_t rows,
                        cl_cell *cells, size_t stride)
{
    cl_vector vector;

    if (rows == 1)
        cells[0] = cl_cell_read(in, kind);
    else if (cl_vector_read(in, kind, rows, &packer->decoded, &packer->scratch, &vector))
        for (size_t row = 0; row < rows; row++)
            cells[row * stride] = cl_vector_get(&vector, row);
}

/* Gives each row a cell for every column, and sets `stored` to the number of vectors. */
static cl_cell *read_image(cl_packer *packer, const small_batch *batch, cl_span bytes,
                           size_t *stored)
{
    size_t rows = batch->stored.header.rows, columns = batch->shape->columns;
    cl_cursor in = cl_cursor_over(bytes);
    cl_cell *cells = cl_arena_alloc(&packer->decoded, rows * columns * sizeof(cl_cell));

    *stored = bytes.size ? cl_read_array(&in, 0) : 0;
    if (!cells || *stored > columns)
        return NULL;
    for (size_t i = 0; i < *stored && !in.fault; i++)
        read_column(packer, &in, (changelog_kind)batch->shape->kinds[i], rows, cells + i, columns);
    for (size_t i = *stored; i < columns; i++)
        for (size_t row = 0; row < rows; row++)
            cells[row * columns + i] = (cl_cell){.tag = CL_ABSENT};
    return in.fault ? NULL : cells;
}

static bool read_rows(cl_packer *packer, small_batch *batch)
{
    const cl_batch *stored = &batch->stored;
    cl_cursor bitmaps = cl_cursor_over(stored->changed);
    size_t after_columns;

    if (stored->header.op != CHANGELOG_DELETE &&
        !(batch->after = read_image(packer, batch, stored->after, &after_columns)))
        return false;
    if (stored->before.size &&
        !(batch->before = read_image(packer, batch, stored->before, &batch->before_columns)))
        return false;
    if (stored->header.op != CHANGELOG_UPDATE)
        return true;
    batch->changed =
        cl_cursor_alloc(&bitmaps, &packer->decoded, stored->header.rows * sizeof(cl_cell));
    if (batch->changed)
        read_column(packer, &bitmaps, cl_bitmap_kind(batch->shape->columns), stored->header.rows,
                    batch->changed, 1);
    return !bitmaps.fault;
}

static bool read_batch(cl_packer *packer, const cl_preamble *preamble, cl_cursor *in,
                       small_batch *batch, size_t *changes)
{
    const cl_batch_header *header = &batch->stored.header;

    *batch = (small_batch){0};
    if (!cl_batch_read(in, &packer->decoded, &batch->stored) ||
        (*changes += header->rows) > MOST_SMALL_CHANGES)
        return false;
    if (header->ref != CL_NO_REF && !(batch->shape = shape_of(packer, preamble, header->ref)))
        return false;
    return batch->stored.event || (batch->shape && read_rows(packer, batch));
}

/* For each change, the index of its batch. NULL if that does not fit the batches. */
static const int64_t *read_order(cl_packer *packer, cl_cursor *in, bool is_stored,
                                 small_batch *batches, size_t count, size_t changes)
{
    int64_t *order = is_stored ? cl_indexes_read(in, &packer->scratch, changes, count)
                               : cl_arena_alloc(&packer->scratch, changes * sizeof(int64_t));

    for (size_t i = 0, at = 0; order && !is_stored && i < count; i++)
        for (size_t row = 0; row < batches[i].stored.header.rows; row++)
            order[at++] = (int64_t)i;
    for (size_t i = 0; order && i < changes; i++)
        if (++batches[order[i]].taken > batches[order[i]].stored.header.rows)
            return NULL;
    for (size_t i = 0; i < count; i++)
        batches[i].taken = 0;
    return order;
}

static bool add_next_change(cl_builder *builder, small_batch *batch)
{
    size_t row = batch->taken++;
    size_t offset = batch->shape ? row * batch->shape->columns : 0;
    cl_change change = {.op = batch->stored.header.op,
                        .old_row = batch->stored.header.old_row,
                        .shape = batch->shape,
                        .after = batch->after ? batch->after + offset : NULL,
                        .before = batch->before ? batch->before + offset : NULL,
                        .before_columns = batch->before_columns,
                        .changed = batch->changed ? batch->changed[row] : cl_number(0),
                        .event = batch->stored.event};

    return cl_builder_add(builder, &change, cl_change_size(&change));
}

/* Returns the number of changes, or 0 with the builder as it was. */
static size_t add_body(cl_packer *packer, const cl_preamble *preamble, cl_span body)
{
    cl_cursor in = cl_cursor_over(body);
    size_t fields = cl_read_array(&in, 1);
    size_t count = cl_read_array(&in, 1);
    small_batch *batches = cl_cursor_alloc(&in, &packer->decoded, count * sizeof(*batches));
    const int64_t *order;
    size_t changes = 0;

    if (in.fault || fields > 2)
        return 0;
    for (size_t i = 0; i < count; i++)
        if (!read_batch(packer, preamble, &in, &batches[i], &changes))
            return 0;
    order = read_order(packer, &in, fields == 2 && !cl_read_nil(&in), batches, count, changes);
    if (!order)
        return 0;
    for (size_t i = 0; i < changes && !packer->block.failed; i++)
        packer->block.failed = !add_next_change(&packer->builder, &batches[order[i]]);
    return changes;
}

static const char *keep_string(cl_packer *packer, const char *text)
{
    return text ? cl_arena_string(&packer->strings, cl_span_of(text)) : NULL;
}

bool cl_packer_add(cl_packer *packer, const cl_preamble *preamble, const cl_unpacked *frame,
                   cl_span bytes)
{
    uint8_t plain[LARGEST_SMALL_FRAME];
    cl_head head = frame->head;

    if (packer->builder.frame == 0)
        cl_builder_init(&packer->builder, NULL);
    cl_arena_reset(&packer->decoded);
    cl_arena_reset(&packer->scratch);
    if (packer->block.failed || !make_room_for_shapes(packer, preamble) ||
        !cl_buffer_reserve(&packer->frames, bytes.size) ||
        !cl_buffer_reserve(&packer->commits, sizeof(head)) ||
        !cl_body_expand(&frame->part.body, plain))
        return false;
    head.count = add_body(packer, preamble, (cl_span){plain, frame->part.body.plain_size});
    if (head.count == 0)
        return false;
    head.origin = keep_string(packer, head.origin);
    head.gid = keep_string(packer, head.gid);
    head.context = keep_string(packer, head.context);
    cl_buffer_append(&packer->commits, &head, sizeof(head));
    cl_buffer_append(&packer->frames, bytes.data, bytes.size);
    return true;
}

/* Empty after a lack of memory. */
static cl_span write_block(cl_packer *packer)
{
    cl_head head = {.kind = CL_FRAME_BLOCK,
                    .commits = (const cl_head *)packer->commits.data,
                    .commit_count = cl_packer_count(packer)};
    cl_span block;

    if (packer->block.failed || packer->strings.failed ||
        !(packer->compressor.data || cl_compressor_init(&packer->compressor)))
        return (cl_span){0};
    packer->body.size = 0;
    cl_builder_finish(&packer->builder, &packer->body);
    if (packer->body.failed)
        return (cl_span){0};
    block = cl_frame_write(&packer->block, &head, 0, cl_buffer_span(&packer->body),
                           packer->compressor.data);
    return packer->block.failed ? (cl_span){0} : block;
}

cl_span cl_packer_finish(cl_packer *packer, size_t fewest, bool *is_block)
{
    cl_span frames = cl_buffer_span(&packer->frames);
    cl_span block = cl_packer_count(packer) >= fewest ? write_block(packer) : (cl_span){0};

    cl_builder_clear(&packer->builder);
    cl_arena_reset(&packer->strings);
    packer->frames.size = packer->commits.size = 0;
    *is_block = block.size > 0 && block.size < frames.size;
    return *is_block ? block : frames;
}
