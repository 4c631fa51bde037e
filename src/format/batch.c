#include "format/batch.h"

#include "common/utf8.h"
#include "format/description.h"

cl_cell cl_bitmap_cell(const uint8_t *bits, size_t columns)
{
    size_t size = (columns + 7) / 8;
    uint64_t number = 0;

    if (columns > CL_MOST_NUMBER_BITS)
        return cl_string(CL_BIN, (cl_span){bits, size});
    while (size--)
        number = number << 8 | bits[size];
    return cl_number((int64_t)number);
}

bool cl_bitmaps_read(cl_cursor *in, size_t columns, size_t rows, cl_arena *arena, cl_arena *scratch,
                     cl_vector *bitmaps)
{
    if (!cl_vector_read(in, cl_bitmap_kind(columns), rows, arena, scratch, bitmaps))
        return false;
    for (size_t row = 0; row < rows; row++)
        if (bitmaps->strings
                ? bitmaps->tags[row] != CL_BIN || bitmaps->strings[row].size != (columns + 7) / 8
                : bitmaps->tags[row] != CL_NUMBER)
            return cl_malformed(in, "a bitmap does not fit its table");
    return true;
}

static void write_header(cl_buffer *out, const cl_batch_header *header, size_t fields)
{
    cl_pack_array(out, 3 + fields);
    if (header->op > CHANGELOG_TRUNCATE)
        cl_pack_nil(out);
    else
        cl_pack_uint(out, header->ref);
    cl_pack_uint(out, header->op | header->old_row << 4);
    cl_pack_uint(out, header->rows);
}

static void write_vectors(cl_encoder *encoder, const uint8_t *kinds, size_t columns,
                          const cl_cell *const *rows, size_t count)
{
    cl_pack_array(encoder->out, columns);
    for (size_t column = 0; column < columns; column++) {
        cl_vector_write(encoder, (changelog_kind)kinds[column], rows, count, column);
        if (count > 1)
            cl_arena_reset(encoder->scratch);
    }
}

void cl_batch_write_rows(cl_encoder *encoder, const cl_batch_header *header,
                         const cl_batch_rows *rows)
{
    write_header(encoder->out, header, !!rows->after + !!rows->changed + !!rows->before_columns);
    if (rows->after)
        write_vectors(encoder, rows->kinds, rows->columns, rows->after, header->rows);
    if (rows->changed)
        cl_vector_write(encoder, cl_bitmap_kind(rows->columns), rows->changed, header->rows, 0);
    if (rows->before_columns)
        write_vectors(encoder, rows->kinds, rows->before_columns, rows->before, header->rows);
}

void cl_batch_write_event(cl_buffer *out, const cl_batch_header *header, const cl_event *event)
{
    if (header->op == CHANGELOG_TRUNCATE) {
        write_header(out, header, event->reason ? 2 : 1);
        cl_pack_uint(out, event->flags);
        if (event->reason)
            cl_pack_name(out, event->reason);
    } else if (header->op == CHANGELOG_MESSAGE) {
        write_header(out, header, 2);
        cl_cell_write(out, CHANGELOG_KIND_TEXT, &event->prefix);
        cl_cell_write(out, CHANGELOG_KIND_BYTEA, &event->content);
    } else {
        bool describes = header->ref != CL_NO_REF;

        write_header(out, header, describes ? 5 : 3 + (event->partition.name != NULL));
        cl_pack_name(out, event->action);
        cl_pack_name(out, event->command);
        cl_relation_write(out, &event->table);
        if (event->partition.name)
            cl_relation_write(out, &event->partition);
        else if (describes)
            cl_pack_nil(out);
        if (describes)
            cl_pack_uint(out, header->ref);
    }
}

/* Returns how many of the batch's `fields` it consumed. */
static size_t read_event(cl_cursor *in, cl_arena *arena, cl_batch_header *header, size_t fields,
                         cl_event *event)
{
    changelog_op op = header->op;

    *event = (cl_event){0};
    if (op == CHANGELOG_TRUNCATE) {
        event->flags = (unsigned)cl_read_uint(in, UINT32_MAX);
        if (fields > 1 && !cl_read_nil(in))
            event->reason = cl_read_name(in, arena);
        if (!cl_is_utf8(cl_span_of(event->reason)))
            cl_malformed(in, "the reason for a truncate is not text");
        return fields > 1 ? 2 : 1;
    }
    if (op == CHANGELOG_MESSAGE) {
        event->prefix = cl_cell_read(in, CHANGELOG_KIND_TEXT);
        event->content = cl_cell_read(in, CHANGELOG_KIND_BYTEA);
        if (!cl_is_string(event->prefix.tag) || !cl_is_string(event->content.tag))
            cl_malformed(in, "a message lacks its prefix or content");
        return 2;
    }
    event->action = cl_read_name(in, arena);
    event->command = cl_read_name(in, arena);
    event->table = cl_relation_read(in, arena);
    if (fields > 3 && !cl_read_nil(in))
        event->partition = cl_relation_read(in, arena);
    if (fields > 4 && !cl_read_nil(in))
        header->ref = (uint32_t)cl_read_uint(in, CL_NO_REF - 1);
    return fields > 3 ? CL_MIN(fields, 5) : 3;
}

static size_t read_row_fields(cl_cursor *in, size_t fields, cl_batch *batch)
{
    changelog_op op = batch->header.op;
    size_t used = 0;

    if (op != CHANGELOG_DELETE) {
        batch->after = cl_skip(in, 1);
        used++;
    }
    if (op == CHANGELOG_UPDATE) {
        batch->changed = cl_skip(in, 1);
        used++;
    }
    if (used < fields && (op == CHANGELOG_UPDATE || op == CHANGELOG_DELETE)) {
        batch->before = cl_skip(in, 1);
        used++;
    }
    return used;
}

static bool read_header(cl_cursor *in, cl_batch_header *header)
{
    uint64_t code;
    bool has_old_row;

    header->ref = cl_read_nil(in) ? CL_NO_REF : (uint32_t)cl_read_uint(in, CL_NO_REF - 1);
    code = cl_read_uint(in, UINT32_MAX);
    if ((code & 15) > CHANGELOG_DDL || code >> 4 > CHANGELOG_OLD_EXACT)
        return cl_too_new(in, "an unknown operation");
    header->op = (changelog_op)(code & 15);
    header->old_row = (changelog_old_row)(code >> 4);
    header->rows = (size_t)cl_read_uint(in, cl_op_has_rows(header->op) ? CL_MAX_CHANGES : 1);
    has_old_row = header->op == CHANGELOG_UPDATE || header->op == CHANGELOG_DELETE;
    if (header->rows == 0 || (header->old_row && !has_old_row) ||
        (header->ref == CL_NO_REF) != (header->op > CHANGELOG_TRUNCATE))
        return cl_malformed(in, "a batch has the wrong shape");
    return true;
}

bool cl_batch_read(cl_cursor *in, cl_arena *arena, cl_batch *batch)
{
    const uint8_t *begin = in->at;
    size_t fields = cl_read_array(in, 3) - 3;
    size_t used = 0;

    *batch = (cl_batch){0};
    if (!read_header(in, &batch->header))
        return false;
    if (cl_op_has_rows(batch->header.op)) {
        used = read_row_fields(in, fields, batch);
    } else {
        cl_event *event = cl_cursor_alloc(in, arena, sizeof(*event));

        if (event)
            used = read_event(in, arena, &batch->header, fields, event);
        batch->event = event;
    }
    if (used > fields)
        return cl_malformed(in, "a batch has the wrong shape");
    cl_skip(in, fields - used);
    batch->size = (size_t)(in->at - begin);
    return !in->fault;
}
