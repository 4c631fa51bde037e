#include "plugin/row.h"

/* The context of the accessors through which the rules in format/row.h read the two tuples. */
typedef struct Tuples {
    const RowWorkspace *work;
    const Column *columns;
} Tuples;

CL_ALWAYS_INLINE const Image *image_of(const Tuples *tuples, cl_side side)
{
    return side == CL_OLD ? &tuples->work->old : &tuples->work->new;
}

CL_ALWAYS_INLINE bool is_absent(const void *context, cl_side side, size_t index)
{
    const Tuples *tuples = context;
    const Column *column = &tuples->columns[index];
    const Image *image = image_of(tuples, side);

    return !image->nulls[column->attribute] &&
           value_is_on_disk(&column->type, image->values[column->attribute]);
}

CL_ALWAYS_INLINE bool is_equal(const void *context, size_t index)
{
    const Tuples *tuples = context;
    const RowWorkspace *work = tuples->work;
    const Column *column = &tuples->columns[index];
    int at = column->attribute;

    if (work->old.nulls[at] || work->new.nulls[at])
        return work->old.nulls[at] == work->new.nulls[at];
    if (column->type.by_value)
        return work->old.values[at] == work->new.values[at];
    return !is_absent(context, CL_OLD, index) &&
           values_are_equal(&column->type, work->old.values[at], work->new.values[at]);
}

CL_ALWAYS_INLINE void convert(const void *context, cl_side side, size_t index, cl_cell *cell)
{
    const Tuples *tuples = context;
    const Column *column = &tuples->columns[index];
    const Image *image = image_of(tuples, side);

    if (is_absent(context, side, index))
        cell->tag = CL_ABSENT;
    else if (image->nulls[column->attribute])
        cell->tag = CL_NULL;
    else
        value_to_cell(&column->type, image->values[column->attribute], tuples->work->pinned, cell);
}

/* An out-of-line value that the update kept is in the WAL only if the old row holds it. */
static void restore_untouched(RowWorkspace *work, TupleDesc stored)
{
    for (int i = 0; i < stored->natts; i++)
        if (!work->new.nulls[i] && !work->old.nulls[i] && TupleDescAttr(stored, i)->attlen == -1 &&
            VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(work->new.values[i])))
            work->new.values[i] = work->old.values[i];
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
    Tuples tuples = {work, table->columns};
    cl_lazy_row row = {&tuples, old_tuple != NULL, is_absent, is_equal, convert};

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

    *change = (cl_change){op, .shape = &table->shape};
    return cl_row_change_lazily(&table->rules, row, &work->cells, change);
}
