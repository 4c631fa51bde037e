#include "lib/arrow/history.h"

#include "common/error.h"
#include "lib/arrow/column.h"
#include "lib/render/json.h"

/* One row of history that an update gives. */
typedef struct pick {
    uint32_t row;
    bool before;
} pick;

/* A column with rows that are null without being SQL NULL. */
typedef struct gap {
    size_t column;
    changelog_vector vector;
} gap;

typedef struct appending {
    cl_records *records;
    cl_run run;
    cl_arena *scratch;
    size_t first; /* the records' length before */
    size_t rows;
    pick *picks; /* NULL unless the changes are updates */
    gap *gaps;
    size_t gap_count;
    unsigned found;
} appending;

static bool needs_before(const changelog_batch *batch, size_t row)
{
    const cl_key *key = &batch->table->description.key;

    return key->count == 0 ||
           changelog_change_touches_any((changelog_change){batch, row}, key->columns, key->count);
}

static void pick_rows(appending *work)
{
    bool always = !(work->records->flags & CHANGELOG_NO_BEFORE_IMAGE);

    work->rows = 0;
    work->picks = cl_arena_alloc(work->scratch, 2 * work->run.count * sizeof(pick));
    for (size_t i = 0; work->picks && i < work->run.count; i++) {
        uint32_t row = (uint32_t)(work->run.first + i);

        if (always || needs_before(work->run.batch, row))
            work->picks[work->rows++] = (pick){row, true};
        work->picks[work->rows++] = (pick){row, false};
    }
}

/* Interleaves an update's new and old cells. `sides[1]` is NULL if there are no old ones. */
static bool interleave_images(const appending *work, const cl_vector *const sides[2],
                              cl_vector *cells)
{
    const pick *picks = work->picks;
    size_t rows = work->rows;

    *cells = (cl_vector){.kind = sides[0]->kind, .tags = cl_arena_alloc(work->scratch, rows)};
    if (!cells->tags)
        return false;
    for (size_t i = 0; i < rows; i++)
        cells->tags[i] =
            sides[picks[i].before] ? sides[picks[i].before]->tags[picks[i].row] : CL_ABSENT;
    for (size_t lane = 0; lane < cl_rules_of(cells->kind)->lanes; lane++) {
        int64_t *numbers = cl_arena_alloc(work->scratch, rows * sizeof(int64_t));

        for (size_t i = 0; numbers && i < rows; i++)
            numbers[i] =
                cells->tags[i] == CL_NUMBER ? sides[picks[i].before]->lanes[lane][picks[i].row] : 0;
        cells->lanes[lane] = numbers;
    }
    if (sides[0]->strings)
        cells->strings = cl_arena_alloc(work->scratch, rows * sizeof(cl_span));
    for (size_t i = 0; cells->strings && i < rows; i++)
        cells->strings[i] = cl_is_string(cells->tags[i])
                                ? sides[picks[i].before]->strings[picks[i].row]
                                : (cl_span){0};
    return !work->scratch->failed;
}

static void append_column(appending *work, size_t column)
{
    const changelog_batch *batch = work->run.batch;
    const changelog_vector *image = batch->after ? batch->after : batch->before;
    cl_array *array = &work->records->columns[column];
    unsigned found = batch->header.op == CHANGELOG_TRUNCATE ? 0 : CL_SOME_UNKNOWN;
    cl_vector cells;

    if (!image) {
        cl_array_add_nulls(array, work->rows);
        cells = batch->unknown->cells;
    } else {
        const cl_vector *sides[] = {&image[column].cells,
                                    batch->before ? &batch->before[column].cells : NULL};

        if (!work->picks)
            cl_vector_slice(&cells, sides[0], work->run.first);
        else if (!interleave_images(work, sides, &cells))
            return;
        found = cl_column_append(array, &cells, work->rows, batch->body_end, work->scratch);
    }
    if (found)
        work->gaps[work->gap_count++] = (gap){column, {.cells = cells}};
    work->found |= found;
}

static void add_name(cl_array *list, cl_span name)
{
    cl_buffer_append(&list->items->values, name.data, name.size);
    cl_array_end_row(list->items);
}

static void append_unknown_columns(const appending *work, cl_array *list)
{
    for (size_t row = 0; row < work->rows; row++) {
        size_t before = list->items->length;

        for (const gap *each = work->gaps; each < work->gaps + work->gap_count; each++)
            if (each->vector.cells.tags[row] == CL_ABSENT)
                add_name(list, work->records->names[each->column]);
        cl_array_end_row(list);
        if (list->items->length == before)
            cl_array_set_null(list, work->first + row);
    }
}

typedef struct row_of {
    const appending *work;
    size_t row;
} row_of;

static void put_rescued(cl_text *out, const void *subject)
{
    const appending *work = ((const row_of *)subject)->work;
    size_t row = ((const row_of *)subject)->row;

    for (const gap *each = work->gaps; each < work->gaps + work->gap_count; each++) {
        uint8_t tag = each->vector.cells.tags[row];

        if (tag == CL_NULL || tag == CL_ABSENT ||
            !cl_array_is_null(&work->records->columns[each->column], work->first + row))
            continue;
        cl_put_char(out, out->size ? ',' : '{');
        cl_put_json_string(out, work->records->names[each->column]);
        cl_put_char(out, ':');
        cl_put_json_value(out, (changelog_value){&each->vector, row}, CHANGELOG_JSON_TEXT);
    }
    if (out->size)
        cl_put_char(out, '}');
}

static void append_rescued(const appending *work, cl_array *array)
{
    for (size_t row = 0; row < work->rows; row++) {
        size_t before = array->values.size;

        cl_array_put(array, put_rescued, &(row_of){work, row});
        cl_array_end_row(array);
        if (array->values.size == before)
            cl_array_set_null(array, work->first + row);
    }
}

static bool has_same_bitmap(const cl_vector *bitmaps, size_t row, size_t other)
{
    return bitmaps->strings ? cl_spans_equal(bitmaps->strings[row], bitmaps->strings[other])
                            : bitmaps->lanes[0][row] == bitmaps->lanes[0][other];
}

/* Updates that follow each other mostly change the same columns. */
static void append_changed_columns(const appending *work, cl_array *list)
{
    const changelog_batch *batch = work->run.batch;

    for (size_t i = 0, same; i < work->rows; i += same) {
        uint32_t row = work->picks[i].row;

        for (size_t column = 0; column < work->records->column_count; column++)
            if (cl_batch_bit(batch, row, column))
                add_name(list, work->records->names[column]);
        cl_array_end_row(list);
        same = 1;
        while (i + same < work->rows &&
               has_same_bitmap(&batch->bitmaps, row, work->picks[i + same].row))
            same++;
        cl_array_repeat_list(list, same - 1);
    }
}

static void append_update_types(const appending *work, cl_array *array)
{
    static const char names[2][16] = {"UPDATE_AFTER", "UPDATE_BEFORE"};
    uint8_t *bytes = cl_buffer_reserve(&array->values, work->rows * sizeof(names[0]));
    int32_t *ends = cl_array_add_offsets(array, work->rows);
    size_t size = 0;

    for (size_t i = 0; bytes && ends && i < work->rows; i++) {
        bool before = work->picks[i].before;

        memcpy(bytes + size, names[before], sizeof(names[0]));
        size += before ? strlen(names[1]) : strlen(names[0]);
        ends[i] = (int32_t)(array->values.size + size);
    }
    array->values.size += size;
}

static void describe_updates(const appending *work, cl_array *history)
{
    int64_t *seqs = cl_array_add_fixed(&history[CL_SEQUENCE], work->rows);

    for (size_t i = 0; seqs && i < work->rows; i++)
        seqs[i] = (int64_t)work->run.batch->seqs[work->picks[i].row];
    append_update_types(work, &history[CL_CHANGE_TYPE]);
    append_changed_columns(work, &history[CL_CHANGED_COLUMNS]);
}

static void describe_others(const appending *work, cl_array *history)
{
    changelog_op op = work->run.batch->header.op;
    const char *type = op == CHANGELOG_DELETE     ? "DELETE"
                       : op == CHANGELOG_TRUNCATE ? "TRUNCATE"
                                                  : "INSERT";
    void *seqs = cl_array_add_fixed(&history[CL_SEQUENCE], work->rows);

    if (seqs)
        memcpy(seqs, work->run.batch->seqs + work->run.first, work->rows * sizeof(int64_t));
    cl_array_repeat_string(&history[CL_CHANGE_TYPE], cl_span_of(type), work->rows);
    cl_array_add_nulls(&history[CL_CHANGED_COLUMNS], work->rows);
}

static bool has_fit_time(const cl_head *head)
{
    const cl_arrow_layout *moments = cl_arrow_layout_of(CL_ARROW_TIMESTAMPTZ);

    return head->has_time && head->time >= moments->low && head->time <= moments->high;
}

static void describe_commit(const cl_head *head, cl_array *history, size_t rows)
{
    if (has_fit_time(head))
        cl_array_repeat_int64(&history[CL_COMMIT_TIMESTAMP], head->time + CHANGELOG_EPOCH_MICROS,
                              rows);
    else
        cl_array_add_nulls(&history[CL_COMMIT_TIMESTAMP], rows);
    cl_array_repeat_int64(&history[CL_COMMIT_VERSION], (int64_t)head->lsn, rows);
    cl_array_repeat_int64(&history[CL_XID], head->xid, rows);
    cl_array_repeat_string(&history[CL_CONTEXT], cl_span_of(head->context), rows);
}

static const cl_head *head_of_row(const appending *work, size_t row)
{
    return cl_batch_head(work->run.batch,
                         work->picks ? work->picks[row].row : work->run.first + row);
}

/* For the rows of a block, which are of many transactions. */
static void describe_commits(const appending *work, cl_array *history)
{
    int64_t *times = cl_array_add_fixed(&history[CL_COMMIT_TIMESTAMP], work->rows);
    int64_t *lsns = cl_array_add_fixed(&history[CL_COMMIT_VERSION], work->rows);
    int64_t *xids = cl_array_add_fixed(&history[CL_XID], work->rows);
    bool has_context = false;

    for (size_t i = 0; times && lsns && xids && i < work->rows; i++) {
        const cl_head *head = head_of_row(work, i);
        bool is_fit = has_fit_time(head);

        times[i] = is_fit ? head->time + CHANGELOG_EPOCH_MICROS : 0;
        if (!is_fit)
            cl_array_set_null(&history[CL_COMMIT_TIMESTAMP], work->first + i);
        lsns[i] = (int64_t)head->lsn;
        xids[i] = head->xid;
        has_context |= head->context != NULL;
    }
    if (!has_context)
        cl_array_add_nulls(&history[CL_CONTEXT], work->rows);
    for (size_t i = 0; has_context && i < work->rows; i++)
        cl_array_repeat_string(&history[CL_CONTEXT], cl_span_of(head_of_row(work, i)->context), 1);
}

static void describe_origin(const appending *work, cl_array *history)
{
    const changelog_batch *batch = work->run.batch;
    uint32_t leaf = changelog_table_id(batch->table, CHANGELOG_LEAF);
    size_t rows = work->rows;

    if (batch->heads)
        describe_commits(work, history);
    else
        describe_commit(&batch->transaction->head, history, rows);
    if (leaf != changelog_table_id(batch->table, CHANGELOG_REPORTED))
        cl_array_repeat_int64(&history[CL_PARTITION_ID], leaf, rows);
    else
        cl_array_add_nulls(&history[CL_PARTITION_ID], rows);
    cl_array_repeat_string(&history[CL_TRUNCATE_REASON], cl_span_of(batch->event.reason), rows);
}

static void append_history_columns(const appending *work, cl_array *history)
{
    if (work->picks)
        describe_updates(work, history);
    else
        describe_others(work, history);
    describe_origin(work, history);
    if (work->found & CL_SOME_UNKNOWN)
        append_unknown_columns(work, &history[CL_UNKNOWN_COLUMNS]);
    else
        cl_array_add_nulls(&history[CL_UNKNOWN_COLUMNS], work->rows);
    if (work->found & CL_SOME_UNFIT)
        append_rescued(work, &history[CL_RESCUED]);
    else
        cl_array_add_nulls(&history[CL_RESCUED], work->rows);
}

changelog_status cl_history_append(cl_records *records, cl_run run, cl_arena *scratch,
                                   changelog_error *error)
{
    appending work = {records, run, scratch, records->shown.rows, run.count, NULL, NULL, 0, 0};

    cl_arena_reset(scratch);
    work.gaps = cl_arena_alloc(scratch, records->column_count * sizeof(gap));
    if (run.batch->header.op == CHANGELOG_UPDATE)
        pick_rows(&work);
    for (size_t i = 0; i < records->column_count && !scratch->failed; i++)
        append_column(&work, i);
    if (scratch->failed)
        return cl_fail_memory(error);
    append_history_columns(&work, records->history);
    records->shown.last_lsn = cl_batch_head(run.batch, run.first + run.count - 1)->lsn;
    if (work.first == 0) {
        records->shown.first_lsn = cl_batch_head(run.batch, run.first)->lsn;
        records->shown.first_seq = run.batch->seqs[run.first];
    }
    return cl_records_check(records, error);
}

static changelog_status append_fills(cl_records *records, cl_arena *arena, changelog_error *error)
{
    changelog_batch batch = {
        .transaction = &(changelog_transaction){.outcome = CHANGELOG_COMMITTED},
        .table = records->shown.table,
        .header = {.op = CHANGELOG_INSERT, .rows = 1},
        .seqs = &(uint64_t){0},
        .after = cl_arena_alloc(arena, records->column_count * sizeof(changelog_vector))};
    cl_arena scratch = {0};
    changelog_status status;

    if (!batch.after)
        return cl_fail_memory(error);
    for (size_t i = 0; i < records->column_count; i++)
        batch.after[i] = batch.table->columns[i].fill;
    status = cl_history_append(records, (cl_run){&batch, 0, 1}, &scratch, error);
    cl_arena_free(&scratch);
    return status == CHANGELOG_OK ? cl_records_finish(records, error) : status;
}

changelog_status changelog_table_fills(const changelog_table *table, const changelog_plan *plan,
                                       const changelog_records **records, changelog_error *error)
{
    cl_arena arena = {0};
    cl_records *made = NULL;
    const char **names;
    changelog_status status = cl_records_names(table, plan, &arena, &names, error);

    if (status == CHANGELOG_OK) {
        made = cl_records_new(table, names, plan->flags);
        status = made ? append_fills(made, &arena, error) : cl_fail_memory(error);
    }
    cl_arena_free(&arena);
    *records = status == CHANGELOG_OK ? (changelog_records *)made : NULL;
    if (status != CHANGELOG_OK)
        changelog_records_release((changelog_records *)made);
    return status;
}
