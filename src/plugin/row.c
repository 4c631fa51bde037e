#include "plugin/row.h"

static inline bool is_on_disk(const Image *image, const Column *column)
{
    return !image->nulls[column->attribute] &&
           value_is_on_disk(&column->type, image->values[column->attribute]);
}

static inline void fill_cell(const RowWorkspace *work, const Image *image, const Column *column,
                             bool sent, cl_cell *cell)
{
    if (!sent || is_on_disk(image, column))
        cell->tag = CL_ABSENT;
    else if (image->nulls[column->attribute])
        cell->tag = CL_NULL;
    else
        value_to_cell(&column->type, image->values[column->attribute], work->pinned, cell);
}

/* An out-of-line value that the update kept is in the WAL only if the old row holds it. */
static void restore_untouched(RowWorkspace *work, TupleDesc stored)
{
    for (int i = 0; i < stored->natts; i++)
        if (!work->new.nulls[i] && !work->old.nulls[i] && TupleDescAttr(stored, i)->attlen == -1 &&
            VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(work->new.values[i])))
            work->new.values[i] = work->old.values[i];
}

static bool old_row_has(const cl_change *change, const Column *column)
{
    return change->old_row == CHANGELOG_OLD_EXACT ||
           (change->old_row == CHANGELOG_OLD_KEY && column->in_key);
}

static inline bool may_differ(const RowWorkspace *work, const cl_change *change,
                              const Column *column, bool has_old_tuple)
{
    int at = column->attribute;

    if (is_on_disk(&work->new, column))
        return false;
    if (!old_row_has(change, column))
        return true;
    /* The server logs a key only when it changed or is stored out of line. */
    if (!has_old_tuple)
        return false;
    if (work->old.nulls[at] || work->new.nulls[at])
        return work->old.nulls[at] != work->new.nulls[at];
    if (column->type.by_value)
        return work->old.values[at] != work->new.values[at];
    return is_on_disk(&work->old, column) ||
           !values_are_equal(&column->type, work->old.values[at], work->new.values[at]);
}

static bool touches_watched(const RowWorkspace *work, const Table *table, const cl_change *change)
{
    for (size_t i = 0; i < table->shape.columns; i++)
        if (table->columns[i].watched && may_differ(work, change, &table->columns[i], true))
            return true;
    return false;
}

static void fill_update(RowWorkspace *work, const Table *table, bool has_old_tuple,
                        cl_change *change)
{
    bool lean = work->changed_only && table->has_key;

    memset(work->bitmap, 0, (table->shape.columns + 7) / 8);
    for (size_t i = 0; i < table->shape.columns; i++) {
        const Column *column = &table->columns[i];
        bool differs = may_differ(work, change, column, has_old_tuple);

        fill_cell(work, &work->new, column, differs || !lean || column->in_key, &work->after[i]);
        if (!differs)
            continue;
        work->bitmap[i / 8] |= 1 << i % 8;
        if (old_row_has(change, column)) {
            while (change->before_columns < i)
                work->before[change->before_columns++].tag = CL_ABSENT;
            fill_cell(work, &work->old, column, true, &work->before[change->before_columns++]);
        }
    }
    change->changed = cl_bitmap_cell(work->bitmap, table->shape.columns);
}

static void fill_delete(RowWorkspace *work, const Table *table, cl_change *change)
{
    bool lean = work->changed_only && table->has_key;

    change->after = NULL;
    for (size_t i = 0; i < table->shape.columns; i++) {
        const Column *column = &table->columns[i];
        bool sent = old_row_has(change, column) && (!lean || column->in_key);

        fill_cell(work, &work->old, column, sent, &work->before[i]);
        if (sent)
            change->before_columns = i + 1;
    }
}

static changelog_old_row old_row_of(const Table *table, changelog_op op, bool has_old_tuple)
{
    if (op != CHANGELOG_UPDATE && op != CHANGELOG_DELETE)
        return CHANGELOG_OLD_NONE;
    if (table->identity == CHANGELOG_IDENTITY_FULL)
        return has_old_tuple ? CHANGELOG_OLD_EXACT : CHANGELOG_OLD_NONE;
    if (table->identity == CHANGELOG_IDENTITY_NOTHING || !table->has_key)
        return CHANGELOG_OLD_NONE;
    return has_old_tuple || op == CHANGELOG_UPDATE ? CHANGELOG_OLD_KEY : CHANGELOG_OLD_NONE;
}

static bool apply_row_filter(RowWorkspace *work, RowFilter *filter, bool has_old, bool has_new,
                             changelog_op *op)
{
    changelog_op which = *op == CHANGELOG_SNAPSHOT ? CHANGELOG_INSERT : *op;
    bool old_passes =
        has_old && row_filter_passes(filter, which, work->old.values, work->old.nulls);
    bool new_passes =
        has_new && row_filter_passes(filter, which, work->new.values, work->new.nulls);

    if (has_old && has_new && old_passes != new_passes)
        *op = new_passes ? CHANGELOG_INSERT : CHANGELOG_DELETE;
    return old_passes || new_passes || (!has_old && !has_new);
}

bool row_to_change(RowWorkspace *work, Table *table, TupleDesc stored, changelog_op op,
                   HeapTuple old_tuple, HeapTuple new_tuple, cl_change *change)
{
    if (op != CHANGELOG_DELETE && !new_tuple)
        elog(ERROR, "the WAL holds no new row for a change");
    if (old_tuple)
        heap_deform_tuple(old_tuple, stored, work->old.values, work->old.nulls);
    if (new_tuple)
        heap_deform_tuple(new_tuple, stored, work->new.values, work->new.nulls);
    if (old_tuple && new_tuple && HeapTupleHasExternal(new_tuple))
        restore_untouched(work, stored);
    if (table->filter && !apply_row_filter(work, table->filter, old_tuple, new_tuple, &op))
        return false;

    *change =
        (cl_change){op, old_row_of(table, op, old_tuple), &table->shape, work->after, work->before};
    if (op == CHANGELOG_UPDATE) {
        if (table->watching && change->old_row == CHANGELOG_OLD_EXACT &&
            !touches_watched(work, table, change))
            return false;
        fill_update(work, table, old_tuple, change);
    } else if (op == CHANGELOG_DELETE) {
        fill_delete(work, table, change);
    } else {
        for (size_t i = 0; i < table->shape.columns; i++)
            fill_cell(work, &work->new, &table->columns[i], true, &work->after[i]);
    }
    return true;
}
