#include "capture/whole/completion.h"

/* Fills in the values that an update has kept. False if some other value is unknown. */
static bool complete_new_row(completion *work, changelog_change change, size_t width)
{
    bool is_whole = true;

    for (size_t i = 0; i < width; i++)
        is_whole &= work->after[i].tag != CL_ABSENT || !cl_batch_bit(change.batch, change.row, i);
    for (size_t i = 0; is_whole && i < width; i++)
        if (work->after[i].tag == CL_ABSENT)
            work->after[i] = work->kept[i];
    return is_whole;
}

static changelog_status add_exact(completion *work, const kept_leaf *leaf, changelog_op op,
                                  changelog_error *error)
{
    cl_row_rules rules = leaf->rules;
    cl_change change = {.op = op, .shape = &(cl_shape){.columns = leaf->base.layout.width}};

    rules.watching &= work->may_drop;
    if (cl_row_change(&rules, work->kept, op == CHANGELOG_DELETE ? NULL : work->after, &work->space,
                      &change))
        return composer_add(work->out, leaf->shown, change, error);
    work->has_dropped = true;
    return CHANGELOG_OK;
}

/* The kept strings die with the store's next change, so the log gets the change first. */
static changelog_status replace_row(completion *work, kept_leaf *leaf, changelog_change change,
                                    cl_change sent, changelog_error *error)
{
    const cl_key *key = &leaf->shown->description.key;
    bool is_update = sent.op == CHANGELOG_UPDATE;
    bool keeps_key = is_update;
    cl_cell old[CL_MAX_COLUMNS];

    for (size_t i = 0; i < key->count; i++) {
        size_t column = key->columns[i];

        old[column] = cl_vector_get(&change.batch->before[column].cells, change.row);
        keeps_key = keeps_key && cl_cells_equal(&old[column], &work->after[column]);
    }

    changelog_status found = kept_leaf_read(work->leaves, leaf, old, work->kept, error);
    CL_TRY(CL_MIN(found, CHANGELOG_OK));
    if (found == CHANGELOG_OK &&
        (!is_update || complete_new_row(work, change, leaf->base.layout.width)))
        CL_TRY(add_exact(work, leaf, sent.op, error));
    else
        CL_TRY(composer_add(work->out, leaf->shown, sent, error));
    if (is_update)
        CL_TRY(kept_leaf_write(work->leaves, leaf, work->after, error));
    return keeps_key ? CHANGELOG_OK : kept_leaf_remove(work->leaves, leaf, old, error);
}

static changelog_status complete_row(completion *work, kept_leaf *leaf, changelog_change change,
                                     changelog_error *error)
{
    cl_change sent = change_as_sent(change, work->before, work->after);
    bool has_old_row = sent.op == CHANGELOG_UPDATE || sent.op == CHANGELOG_DELETE;

    if (leaf->is_kept && has_old_row && sent.old_row != CHANGELOG_OLD_NONE)
        return replace_row(work, leaf, change, sent, error);
    CL_TRY(composer_add(work->out, leaf->shown, sent, error));
    if (!leaf->is_kept)
        return CHANGELOG_OK;
    return has_old_row ? kept_leaf_forget(work->leaves, leaf, error)
                       : kept_leaf_write(work->leaves, leaf, work->after, error);
}

changelog_status complete_run(completion *work, cl_run run, changelog_error *error)
{
    const changelog_batch *batch = run.batch;
    kept_leaf *leaf = NULL;

    CL_TRY(kept_leaves_follow(work->leaves, (changelog_change){batch, run.first}, &leaf, error));
    if (!cl_op_has_rows(batch->header.op))
        return composer_add(work->out, leaf ? leaf->shown : NULL,
                            (cl_change){.op = batch->header.op, .event = &batch->event}, error);
    for (size_t row = run.first; row < run.first + run.count; row++)
        CL_TRY(complete_row(work, leaf, (changelog_change){batch, row}, error));
    return CHANGELOG_OK;
}
