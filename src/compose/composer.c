#include "compose/composer.h"

#include <search.h>
#include <stdlib.h>

#include "common/program/id_list.h"
#include "common/program/text.h"
#include "lib/objects.h"

typedef struct known_shape {
    uint32_t leaf;
    const changelog_table *table; /* retained */
    cl_shape shape;
    cl_buffer kinds;
} known_shape;

static void pass_frame(void *context, cl_span frame, bool final)
{
    composer *out = context;

    (void) final;
    if (out->failure.code == CHANGELOG_OK)
        out->take(out->context, frame, &out->failure);
}

void composer_open_stream(composer *out, const cl_writer_options *options, const cl_start *start,
                          frame_taker *take, void *context)
{
    *out = (composer){.take = take, .context = context};
    must_have_memory(cl_writer_init(&out->writer, NULL, options, start, pass_frame, out));
    cl_writer_begin(&out->writer, 0, false, 0);
}

void composer_open(composer *out, frame_taker *take, void *context)
{
    static const cl_writer_options options = {
        .compress = true, .repeat_schemas = true, .max_frame_size = CL_DEFAULT_FRAME_SIZE};

    composer_open_stream(out, &options, NULL, take, context);
}

static void free_shape(void *node)
{
    known_shape *known = node;

    changelog_table_release(known->table);
    cl_buffer_free(&known->kinds);
    free(known);
}

void composer_free(composer *out)
{
    cl_writer_free(&out->writer);
    tdestroy(out->shapes, free_shape);
    out->shapes = out->latest = NULL;
}

static cl_shape *shape_of(composer *out, const changelog_table *table)
{
    if (out->latest != NULL && out->latest->table == table)
        return &out->latest->shape;

    uint32_t leaf = changelog_table_id(table, CHANGELOG_LEAF);
    known_shape **found = tfind(&leaf, &out->shapes, compare_ids);
    known_shape *known = found ? *found : allocated(calloc(1, sizeof(*known)));

    known->leaf = leaf;
    if (found == NULL)
        allocated(tsearch(known, &out->shapes, compare_ids));
    out->latest = known;
    if (known->table == table)
        return &known->shape;
    cl_builder_forget(&out->writer.builder, &known->shape);
    changelog_table_release(known->table);
    known->table = changelog_table_retain(table);
    known->kinds.size = 0;
    for (size_t i = 0; i < table->description.column_count; i++)
        text_add_char(&known->kinds, (char)table->description.columns[i].kind);
    known->shape = (cl_shape){.description = table->bytes,
                              .kinds = known->kinds.data,
                              .columns = table->description.column_count};
    return &known->shape;
}

static changelog_status outcome(const composer *out, changelog_error *error)
{
    if (out->failure.code != CHANGELOG_OK)
        *error = out->failure;
    return out->failure.code;
}

changelog_status composer_add(composer *out, const changelog_table *table, cl_change change,
                              changelog_error *error)
{
    change.shape = table ? shape_of(out, table) : NULL;
    must_have_memory(cl_writer_add(&out->writer, &change));
    return outcome(out, error);
}

/* Readers fill in the old values that an update kept, and those are left out again. */
cl_change change_as_sent(changelog_change change, cl_cell *before, cl_cell *after)
{
    const changelog_batch *batch = change.batch;
    changelog_op op = batch->header.op;
    size_t columns = batch->table->description.column_count;
    cl_change row = {.op = op,
                     .old_row = batch->header.old_row,
                     .after = batch->after ? after : NULL,
                     .before = before};

    for (size_t i = 0; i < columns; i++) {
        before[i] = after[i] = (cl_cell){.tag = CL_ABSENT};
        if (batch->after != NULL)
            after[i] = cl_vector_get(&batch->after[i].cells, change.row);
        if (batch->before != NULL &&
            (changelog_change_touches(change, i) || after[i].tag == CL_ABSENT))
            before[i] = cl_vector_get(&batch->before[i].cells, change.row);
        if (before[i].tag != CL_ABSENT)
            row.before_columns = i + 1;
    }
    if (op == CHANGELOG_UPDATE)
        row.changed = cl_vector_get(&batch->bitmaps, change.row);
    return row;
}

changelog_status composer_repeat(composer *out, changelog_change change, changelog_error *error)
{
    static const cl_event reload = {.reason = "snapshot"};
    const changelog_batch *batch = change.batch;
    changelog_op op = batch->header.op;
    cl_cell before[CL_MAX_COLUMNS];
    cl_cell after[CL_MAX_COLUMNS];

    if (cl_op_has_rows(op)) {
        cl_change row = change_as_sent(change, before, after);

        row.op = op == CHANGELOG_INSERT ? CHANGELOG_SNAPSHOT : op;
        return composer_add(out, batch->table, row, error);
    }
    return composer_add(
        out, batch->table,
        (cl_change){.op = op, .event = op == CHANGELOG_TRUNCATE ? &reload : &batch->event}, error);
}

changelog_status composer_flush(composer *out, changelog_error *error)
{
    must_have_memory(cl_writer_flush(&out->writer));
    return outcome(out, error);
}

changelog_status composer_commit(composer *out, cl_head head, changelog_error *error)
{
    head.kind = CL_FRAME_COMMIT;
    must_have_memory(cl_writer_end(&out->writer, head));
    return outcome(out, error);
}
