#include "lib/rows.h"

typedef struct decoding {
    cl_cursor *in;
    const cl_catalog_entry *entry;
    cl_arena *arena;
    cl_arena *scratch;
    changelog_batch *batch;
    size_t stored_rows;
    uint32_t *selected; /* the stored row behind each row; NULL if they are simply the first */
} decoding;

static void select_rows(const decoding *work, cl_vector *cells)
{
    for (size_t row = 0; work->selected && row < work->batch->header.rows; row++) {
        cl_cell cell = cl_vector_get(cells, work->selected[row]);

        cl_vector_set(cells, row, &cell);
    }
}

static bool is_watched(const decoding *work, size_t row)
{
    for (size_t i = 0; i < work->batch->table->description.column_count; i++)
        if (work->entry->watched[i] && cl_batch_bit(work->batch, row, i))
            return true;
    return false;
}

static void drop_unwatched(decoding *work)
{
    changelog_batch *batch = work->batch;
    size_t count = 0;

    work->selected = cl_cursor_alloc(work->in, work->arena, batch->header.rows * sizeof(uint32_t));
    for (size_t row = 0; work->selected && row < batch->header.rows; row++) {
        if (is_watched(work, row)) {
            batch->seqs[count] = batch->seqs[row];
            work->selected[count++] = (uint32_t)row;
        }
    }
    batch->header.rows = count;
    select_rows(work, &batch->bitmaps);
}

static bool read_bitmaps(decoding *work, cl_span bytes)
{
    cl_cursor in = cl_cursor_over(bytes);

    cl_bitmaps_read(&in, work->entry->sent->description.column_count, work->stored_rows,
                    work->arena, work->scratch, &work->batch->bitmaps);
    if (!cl_inherit_fault(work->in, &in))
        return false;
    if (work->entry->watched && work->batch->header.old_row == CHANGELOG_OLD_EXACT)
        drop_unwatched(work);
    return !work->in->fault;
}

/* Reads an array of vectors. Those of columns past its end are left without tags. */
static changelog_vector *read_image(const decoding *work, cl_span bytes)
{
    const cl_description *shown = &work->batch->table->description;
    size_t size = shown->column_count * sizeof(changelog_vector);
    cl_cursor in = cl_cursor_over(bytes);
    size_t stored = bytes.size ? cl_read_array(&in, 0) : 0;
    changelog_vector *image = cl_cursor_alloc(&in, work->arena, size);
    size_t next = 0;

    if (!image) {
        cl_inherit_fault(work->in, &in);
        return NULL;
    }
    memset(image, 0, size);
    if (stored > work->entry->sent->description.column_count)
        cl_malformed(&in, "a batch has more columns than its table");
    for (size_t i = 0; i < shown->column_count && !in.fault; i++) {
        size_t wanted = work->entry->sent_column ? work->entry->sent_column[i] : i;
        const uint8_t *begin;

        if (wanted >= stored)
            break;
        if (wanted > next)
            cl_skip(&in, wanted - next);
        next = wanted + 1;
        begin = in.at;
        if (cl_vector_read(&in, shown->columns[i].kind, work->stored_rows, work->arena,
                           work->scratch, &image[i].cells))
            select_rows(work, &image[i].cells);
        work->batch->repeated_bytes += image[i].cells.repeated_bytes;
        image[i].encoded_size = (size_t)(in.at - begin);
        if (work->stored_rows > 1)
            cl_arena_reset(work->scratch);
    }
    return cl_inherit_fault(work->in, &in) ? image : NULL;
}

/* Without branches, so that it vectorises. */
static void states_of_tags(const uint8_t *restrict tags, uint8_t *restrict states, size_t rows)
{
    for (size_t row = 0; row < rows; row++)
        states[row] = (uint8_t)((tags[row] == CL_NULL) * CHANGELOG_NULL +
                                (tags[row] == CL_ABSENT) * CHANGELOG_UNKNOWN);
}

/* Gives the vector its states, taking an absent cell for unknown. */
static uint8_t *complete(const decoding *work, size_t column, changelog_vector *vector)
{
    size_t rows = work->batch->header.rows;
    uint8_t *states;

    if (!vector->cells.tags &&
        !cl_vector_repeat(work->in, work->batch->table->description.columns[column].kind, rows,
                          &(cl_cell){.tag = CL_ABSENT}, work->arena, &vector->cells))
        return NULL;
    states = cl_cursor_alloc(work->in, work->arena, rows);
    if (!states)
        return NULL;
    states_of_tags(vector->cells.tags, states, rows);
    vector->states = states;
    return states;
}

/* Whether no row changed the column and every row carries it. */
static bool is_steady(const changelog_batch *batch, size_t column)
{
    for (size_t row = 0; row < batch->header.rows; row++)
        if (cl_batch_bit(batch, row, column) || batch->after[column].cells.tags[row] == CL_ABSENT)
            return false;
    return true;
}

/* In an update, a clear bit says more about absent cells. */
static void complete_update(const decoding *work, size_t column)
{
    changelog_batch *batch = work->batch;
    changelog_vector *after = &batch->after[column];
    changelog_vector *before = batch->before ? &batch->before[column] : NULL;
    uint8_t *after_states = complete(work, column, after);
    uint8_t *before_states = NULL;

    if (!after_states)
        return;
    if (before && !before->cells.tags && is_steady(batch, column)) {
        *before = (changelog_vector){after->cells, after->states, 0};
        return;
    }
    if (before && !(before_states = complete(work, column, before)))
        return;
    for (size_t row = 0; row < batch->header.rows; row++) {
        if (cl_batch_bit(batch, row, column))
            continue;
        if (after_states[row] == CHANGELOG_UNKNOWN) {
            after_states[row] = CHANGELOG_UNCHANGED;
        } else if (before_states && before_states[row] == CHANGELOG_UNKNOWN) {
            cl_cell cell = cl_vector_get(&after->cells, row);

            cl_vector_set(&before->cells, row, &cell);
            before_states[row] = after_states[row];
        }
    }
}

bool cl_rows_decode(cl_cursor *in, const cl_batch *stored, const cl_catalog_entry *entry,
                    size_t kept, cl_arena *arena, cl_arena *scratch, changelog_batch *batch)
{
    decoding work = {in, entry, arena, scratch, batch, stored->header.rows, NULL};
    changelog_op op = stored->header.op;

    batch->header.rows = kept;
    batch->bit_of_column = entry->sent_column;
    if (op == CHANGELOG_UPDATE && !read_bitmaps(&work, stored->changed))
        return false;
    if (batch->header.rows == 0)
        return true;
    if (op != CHANGELOG_DELETE)
        batch->after = read_image(&work, stored->after);
    if (stored->header.old_row != CHANGELOG_OLD_NONE)
        batch->before = read_image(&work, stored->before);
    for (size_t i = 0; i < batch->table->description.column_count && !in->fault; i++) {
        if (op == CHANGELOG_UPDATE)
            complete_update(&work, i);
        else if (batch->after || batch->before)
            complete(&work, i, batch->after ? &batch->after[i] : &batch->before[i]);
    }
    return !in->fault;
}
