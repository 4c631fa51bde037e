#include "format/builder.h"

#include "format/envelope.h"

/* Bounds on what each part adds to a body. */
#define NUMBER_SIZE 9
#define LANE_SIZE 6
#define STRING_OVERHEAD 5
#define CHANGE_OVERHEAD 2
#define BATCH_OVERHEAD 16
#define VECTOR_OVERHEAD 4

#define KEPT_BUFFER_SIZE ((size_t)1 << 20)

typedef struct staged_row {
    const cl_cell *after; /* an update's bitmap comes after the last column */
    const cl_cell *before;
    size_t before_columns;
} staged_row;

typedef struct staged_batch {
    cl_batch_header header;
    size_t index;
    const struct cl_shape_use *table;
    struct staged_batch *sibling; /* the table's previous batch */
    staged_row *rows;             /* NULL for an event */
    size_t before_columns;
    cl_span event; /* already encoded */
} staged_batch;

/* What the frame keeps of a shape, which may be freed before the frame is finished. */
struct cl_shape_use {
    uint32_t ref;
    size_t columns;
    staged_batch *batches;
    uint8_t kinds[];
};

void cl_builder_init(cl_builder *builder, const cl_allocator *allocator)
{
    *builder = (cl_builder){.frame = 1};
    builder->staged.allocator = builder->scratch.allocator = allocator;
    builder->batches.allocator = builder->order.allocator = allocator;
    builder->tables.allocator = builder->free_refs.allocator = allocator;
}

void cl_builder_free(cl_builder *builder)
{
    cl_arena_free(&builder->staged);
    cl_arena_free(&builder->scratch);
    cl_buffer_free(&builder->batches);
    cl_buffer_free(&builder->order);
    cl_buffer_free(&builder->tables);
    cl_buffer_free(&builder->free_refs);
}

static size_t cells_size(const cl_cell *cells, size_t count)
{
    size_t size = 0;

    for (size_t i = 0; i < count; i++) {
        if (cells[i].tag == CL_NUMBER)
            size += NUMBER_SIZE + (cells[i].more[0] || cells[i].more[1] ? 2 * LANE_SIZE : 0);
        else
            size += cl_is_string(cells[i].tag) ? STRING_OVERHEAD + (size_t)cells[i].size : 1;
    }
    return size;
}

static size_t event_size(changelog_op op, const cl_event *event)
{
    const char *names[] = {event->reason,        event->action,     event->command,
                           event->table.schema,  event->table.name, event->partition.schema,
                           event->partition.name};
    size_t size = BATCH_OVERHEAD + 2 * NUMBER_SIZE;

    if (op == CHANGELOG_MESSAGE)
        return size + event->prefix.size + event->content.size;
    for (size_t i = 0; i < CL_LENGTH(names); i++)
        size += names[i] ? STRING_OVERHEAD + strlen(names[i]) : 0;
    return size;
}

size_t cl_change_size(const cl_change *change)
{
    size_t size = CHANGE_OVERHEAD;

    if (change->event)
        return size + event_size(change->op, change->event);
    if (change->after)
        size += cells_size(change->after, change->shape->columns);
    if (change->op == CHANGELOG_UPDATE)
        size += cells_size(&change->changed, 1);
    return size + cells_size(change->before, change->before_columns);
}

static bool needs_description(const cl_builder *builder, const cl_shape *shape)
{
    return shape->frame != builder->frame && (builder->standalone || !shape->described);
}

/* What the first change to a table adds to a frame, beyond its values. */
static size_t table_overhead(const cl_builder *builder, const cl_shape *shape)
{
    if (!shape || shape->frame == builder->frame)
        return 0;
    return 3 * (BATCH_OVERHEAD + VECTOR_OVERHEAD * shape->columns) +
           (needs_description(builder, shape) ? shape->description.size + NUMBER_SIZE : 0);
}

static size_t cell_count(const cl_change *change)
{
    return change->event ? 0 : change->shape->columns;
}

bool cl_builder_fits(const cl_builder *builder, const cl_change *change, size_t size, size_t limit)
{
    return builder->changes < CL_MAX_CHANGES &&
           builder->cells + cell_count(change) <= CL_MAX_CELLS &&
           builder->size + size + table_overhead(builder, change->shape) <= limit;
}

static uint32_t take_ref(cl_builder *builder)
{
    uint32_t *refs = (uint32_t *)builder->free_refs.data;
    uint32_t ref;

    if (builder->reusable_refs == 0)
        return builder->ref_count++;
    ref = refs[--builder->reusable_refs];
    builder->free_refs.size -= sizeof(ref);
    refs[builder->reusable_refs] = refs[builder->free_refs.size / sizeof(ref)];
    return ref;
}

void cl_builder_forget(cl_builder *builder, cl_shape *shape)
{
    if (shape->described)
        cl_buffer_append(&builder->free_refs, &shape->ref, sizeof(shape->ref));
    shape->described = false;
    shape->frame = 0;
}

void cl_shape_move(cl_shape *to, cl_shape *from)
{
    to->described = from->described;
    to->ref = from->ref;
    to->frame = from->frame;
    to->use = from->use;
    from->described = false;
}

static struct cl_shape_use *use_shape(cl_builder *builder, cl_shape *shape)
{
    struct cl_shape_use *use;
    bool describe = needs_description(builder, shape);

    if (shape->frame == builder->frame)
        return shape->use;
    use = cl_arena_alloc(&builder->staged, sizeof(*use) + shape->columns);
    if (!use)
        return NULL;
    if (describe && !builder->standalone) {
        shape->ref = take_ref(builder);
        shape->described = true;
    }
    use->ref = builder->standalone ? (uint32_t)builder->table_count : shape->ref;
    use->columns = shape->columns;
    use->batches = NULL;
    if (shape->columns)
        memcpy(use->kinds, shape->kinds, shape->columns);
    if (describe) {
        cl_pack_array(&builder->tables, 2);
        cl_pack_uint(&builder->tables, use->ref);
        cl_buffer_append(&builder->tables, shape->description.data, shape->description.size);
        builder->table_count++;
    }
    shape->frame = builder->frame;
    shape->use = use;
    return use;
}

static size_t batch_count(const cl_builder *builder)
{
    return builder->batches.size / sizeof(void *);
}

static staged_batch *find_batch(cl_builder *builder, struct cl_shape_use *table,
                                const cl_change *change)
{
    staged_batch *batch = table && !change->event ? table->batches : NULL;

    for (; batch; batch = batch->sibling)
        if (batch->header.op == change->op && batch->header.old_row == change->old_row)
            return batch;
    batch = cl_arena_alloc(&builder->staged, sizeof(*batch));
    if (!batch)
        return NULL;
    *batch = (staged_batch){
        .header = {table ? table->ref : CL_NO_REF, change->op, change->old_row, 0},
        .index = batch_count(builder),
        .table = table,
    };
    cl_buffer_append(&builder->batches, (const void *)&batch, sizeof(void *));
    if (table && !change->event) {
        batch->sibling = table->batches;
        table->batches = batch;
    }
    return batch;
}

static bool copy_cells(cl_arena *arena, cl_cell *to, const cl_cell *from, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        to[i] = from[i];
        if (cl_is_string(from[i].tag) && from[i].size) {
            uint8_t *bytes = cl_arena_alloc(arena, from[i].size);

            if (!bytes)
                return false;
            to[i].bytes = memcpy(bytes, from[i].bytes, from[i].size);
        }
    }
    return true;
}

/* The last of the batch's rows, which the header counts already. Their room doubles. */
static staged_row *new_row(cl_arena *arena, staged_batch *batch)
{
    size_t held = batch->header.rows - 1;

    if ((held & (held - 1)) == 0) {
        staged_row *rows = cl_arena_alloc(arena, CL_MAX(2 * held, 1) * sizeof(*rows));

        if (!rows)
            return NULL;
        batch->rows = held ? memcpy(rows, batch->rows, held * sizeof(*rows)) : rows;
    }
    return &batch->rows[held];
}

static bool stage_row(cl_arena *arena, staged_batch *batch, const cl_change *change)
{
    size_t columns = change->after ? change->shape->columns : 0;
    size_t bitmaps = change->op == CHANGELOG_UPDATE;
    staged_row *row = new_row(arena, batch);
    cl_cell *cells =
        cl_arena_alloc(arena, (columns + bitmaps + change->before_columns) * sizeof(cl_cell));

    if (!row || !cells || !copy_cells(arena, cells, change->after, columns) ||
        !copy_cells(arena, cells + columns, &change->changed, bitmaps) ||
        !copy_cells(arena, cells + columns + bitmaps, change->before, change->before_columns))
        return false;
    *row = (staged_row){cells, cells + columns + bitmaps, change->before_columns};
    batch->before_columns = CL_MAX(batch->before_columns, change->before_columns);
    return true;
}

static bool stage_event(cl_arena *arena, staged_batch *batch, const cl_change *change, size_t size)
{
    /* The size is an upper bound, so this buffer never has to grow. */
    cl_buffer encoded = {.data = cl_arena_alloc(arena, size + 1), .capacity = size + 1};

    if (!encoded.data)
        return false;
    cl_batch_write_event(&encoded, &batch->header, change->event);
    batch->event = cl_buffer_span(&encoded);
    return true;
}

bool cl_builder_add(cl_builder *builder, const cl_change *change, size_t size)
{
    struct cl_shape_use *table = NULL;
    staged_batch *batch;
    int64_t index;

    builder->size += size + table_overhead(builder, change->shape);
    if (change->shape && !(table = use_shape(builder, change->shape)))
        return false;
    batch = find_batch(builder, table, change);
    if (!batch)
        return false;
    batch->header.rows++;
    if (change->event ? !stage_event(&builder->staged, batch, change, size)
                      : !stage_row(&builder->staged, batch, change))
        return false;
    index = (int64_t)batch->index;
    cl_buffer_append(&builder->order, &index, sizeof(index));
    builder->interleaved |= batch->index + 1 != batch_count(builder);
    builder->changes++;
    builder->cells += cell_count(change);
    return !builder->order.failed && !builder->batches.failed && !builder->tables.failed;
}

/* A row's old cells, filled up with absent ones to the width of its batch. */
static const cl_cell *widen(cl_arena *arena, const staged_row *row, size_t columns)
{
    cl_cell *cells;

    if (row->before_columns == columns)
        return row->before;
    cells = cl_arena_alloc(arena, columns * sizeof(*cells));
    for (size_t i = 0; cells && i < columns; i++)
        cells[i] = i < row->before_columns ? row->before[i] : (cl_cell){.tag = CL_ABSENT};
    return cells;
}

static void write_rows(cl_builder *builder, cl_encoder *encoder, const staged_batch *batch)
{
    size_t count = batch->header.rows;
    const cl_cell **pointers =
        (const cl_cell **)cl_arena_alloc(&builder->staged, 3 * count * sizeof(void *));
    cl_batch_rows rows = {batch->table->kinds, batch->table->columns,
                          .before_columns = batch->before_columns};

    for (size_t i = 0; pointers && i < count; i++) {
        const staged_row *row = &batch->rows[i];

        pointers[i] = row->after;
        pointers[count + i] = row->before - 1;
        pointers[2 * count + i] = widen(&builder->staged, row, batch->before_columns);
    }
    if (!pointers || builder->staged.failed) {
        encoder->out->failed = true;
        return;
    }
    rows.after = batch->header.op == CHANGELOG_DELETE ? NULL : pointers;
    rows.changed = batch->header.op == CHANGELOG_UPDATE ? pointers + count : NULL;
    rows.before = pointers + 2 * count;
    cl_batch_write_rows(encoder, &batch->header, &rows);
}

void cl_builder_clear(cl_builder *builder)
{
    builder->frame++;
    builder->changes = builder->size = builder->cells = builder->table_count = 0;
    builder->interleaved = false;
    builder->reusable_refs = builder->free_refs.size / sizeof(uint32_t);
    cl_arena_reset(&builder->staged);
    cl_arena_reset(&builder->scratch);
    cl_buffer_reset(&builder->batches, KEPT_BUFFER_SIZE);
    cl_buffer_reset(&builder->order, KEPT_BUFFER_SIZE);
    cl_buffer_reset(&builder->tables, KEPT_BUFFER_SIZE);
}

unsigned cl_builder_finish(cl_builder *builder, cl_buffer *body)
{
    staged_batch *const *batches = (staged_batch *const *)builder->batches.data;
    cl_encoder encoder = {body, &builder->scratch, builder->without};
    unsigned flags = builder->standalone    ? CL_FLAG_STANDALONE
                     : builder->table_count ? CL_FLAG_DESCRIBES
                                            : 0;

    cl_buffer_reserve(body, builder->size);
    cl_pack_array(body, builder->table_count ? 3 : builder->interleaved ? 2 : 1);
    cl_pack_array(body, batch_count(builder));
    for (size_t i = 0; i < batch_count(builder); i++) {
        if (batches[i]->rows)
            write_rows(builder, &encoder, batches[i]);
        else
            cl_buffer_append(body, batches[i]->event.data, batches[i]->event.size);
    }
    if (builder->interleaved)
        cl_integers_write(&encoder, (const int64_t *)builder->order.data, builder->changes);
    else if (builder->table_count)
        cl_pack_nil(body);
    if (builder->table_count) {
        cl_pack_array(body, builder->table_count);
        cl_buffer_append(body, builder->tables.data, builder->tables.size);
    }
    cl_builder_clear(builder);
    return flags;
}
