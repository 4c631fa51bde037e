#include "capture/reload/sequel.h"

#include <stdlib.h>

#include "lib/reader.h"
#include "state/description.h"

enum { CHANGES_PER_STEP = 8192 };

void sequel_add_view(sequel *rest, const visibility *view)
{
    CL_AUTO(cl_buffer) text = visibility_text(view);

    rest->views = allocated(reallocarray(rest->views, rest->view_count + 1, sizeof(visibility)));
    rest->views[rest->view_count] = (visibility){0};
    visibility_parse(&rest->views[rest->view_count++], text.text);
}

void sequel_add_table(sequel *rest, uint32_t id, bool counts_only)
{
    rest->tables = allocated(reallocarray(rest->tables, rest->count + 1, sizeof(sequel_table)));
    rest->tables[rest->count++] =
        (sequel_table){.id = id, .view = rest->view_count - 1, .counts_only = counts_only};
}

changelog_status sequel_add_staged(sequel *rest, capture *run, const staging *staged,
                                   changelog_error *error)
{
    for (size_t i = 0; i < staged->count; i++) {
        const staged_copy *copy = &staged->copies[i];
        CL_AUTO(visibility) view = {0};

        if (i == 0 || copy->lsn != copy[-1].lsn || copy->micros != copy[-1].micros) {
            CL_TRY(staging_visibility(run, *copy, &view, error));
            sequel_add_view(rest, &view);
        }
        sequel_add_table(rest, copy->table, false);
    }
    return CHANGELOG_OK;
}

/* An id is the first member of a table, so compare_ids takes either. */
sequel_table *sequel_find(const sequel *rest, uint32_t id)
{
    if (rest->count == 0)
        return NULL;
    return bsearch(&id, rest->tables, rest->count, sizeof(sequel_table), compare_ids);
}

static sequel_table *find_either(const sequel *rest, uint32_t leaf, uint32_t reported)
{
    sequel_table *table = sequel_find(rest, leaf);

    return table || leaf == reported ? table : sequel_find(rest, reported);
}

static sequel_table *table_described(const sequel *rest, const changelog_table *shape)
{
    return find_either(rest, changelog_table_id(shape, CHANGELOG_LEAF),
                       changelog_table_id(shape, CHANGELOG_REPORTED));
}

static bool needs_values(const changelog_table *shape, void *context)
{
    const sequel_table *table = table_described(context, shape);

    return table != NULL && !table->counts_only;
}

/* Other DDL than the drop of a partition spoils the copy, or else does nothing to its rows. */
static sequel_table *table_changed(const sequel *rest, const changelog_batch *batch)
{
    if (batch->table != NULL)
        return table_described(rest, batch->table);
    if (batch->header.op != CHANGELOG_DDL || batch->event.partition.name == NULL ||
        strcmp(batch->event.action, "drop") != 0)
        return NULL;
    return sequel_find(rest, batch->event.table.id);
}

static changelog_status take_run(sequel *rest, cl_run run, changelog_error *error)
{
    sequel_table *table = table_changed(rest, run.batch);

    if (table == NULL || visibility_includes(&rest->views[table->view], rest->reading))
        return CHANGELOG_OK;
    table->rows_gained += rows_gained(run.batch->header.op, run.count);
    if (table->counts_only)
        return CHANGELOG_OK;
    table->repeated = true;
    for (size_t row = run.first; row < run.first + run.count; row++)
        CL_TRY(composer_repeat(&rest->frames, (changelog_change){run.batch, row}, error));
    return CHANGELOG_OK;
}

/* The server's OIDs begin at 1, so this is no table's file. */
static changelog_status spool_frame(void *context, cl_span frame, changelog_error *error)
{
    sequel *rest = context;

    if (rest->spool.file == NULL)
        CL_TRY(
            draft_open(&rest->spool, rest->run->path, (staged_copy){0}, &(visibility){0}, error));
    return draft_write(&rest->spool, frame, error);
}

changelog_status sequel_begin(sequel *rest, capture *run, changelog_error *error)
{
    uint64_t start = changelog_writer_position(run->log.writer);

    if (rest->count > 0)
        qsort(rest->tables, rest->count, sizeof(sequel_table), compare_ids);
    for (size_t i = 0; i < rest->view_count; i++)
        start = CL_MIN(start, rest->views[i].through);
    CL_TRY(intake_sync(&run->log, 0, error));
    rest->run = run;
    rest->syncs_read = run->log.syncs - 1;
    composer_open(&rest->frames, spool_frame, rest);
    rest->reader = allocated(changelog_reader_new());
    rest->reader->decoder.filters.needs_values = needs_values;
    rest->reader->decoder.filters.needs_context = rest;
    changelog_reader_resume(rest->reader, start);
    return cl_reader_add_log(rest->reader, run->path, CHANGELOG_FOLLOW, true, error);
}

static changelog_status read_some(sequel *rest, changelog_error *error)
{
    const changelog_transaction *txn;
    cl_run run = {0};

    for (size_t done = 0; done < CHANGES_PER_STEP; done += run.count + 1) {
        if (!rest->in_transaction) {
            CL_TRY(changelog_reader_next(rest->reader, &txn, error));
            rest->reading =
                (commit_mark){changelog_transaction_lsn(txn), changelog_transaction_xid(txn)};
        }

        changelog_status status = cl_reader_next_run(rest->reader, SIZE_MAX, &run, error);
        rest->in_transaction = status != CHANGELOG_END;
        if (status == CHANGELOG_END)
            continue;
        CL_TRY(status);
        CL_TRY(take_run(rest, run, error));
    }
    return CHANGELOG_OK;
}

changelog_status sequel_read(sequel *rest, changelog_error *error)
{
    if (rest->reader == NULL || rest->syncs_read == rest->run->log.syncs)
        return CHANGELOG_AGAIN;

    changelog_status status = read_some(rest, error);
    if (status == CHANGELOG_AGAIN)
        rest->syncs_read = rest->run->log.syncs;
    return status;
}

changelog_status sequel_catch_up(sequel *rest, changelog_error *error)
{
    changelog_status status;

    while ((status = sequel_read(rest, error)) == CHANGELOG_OK)
        continue;
    return CL_MIN(status, CHANGELOG_OK);
}

changelog_status sequel_append(sequel *rest, changelog_error *error)
{
    CL_TRY(composer_flush(&rest->frames, error));
    return rest->spool.file ? draft_append(rest->run, &rest->spool, error) : CHANGELOG_OK;
}

void sequel_free(sequel *rest)
{
    for (size_t i = 0; i < rest->view_count; i++)
        visibility_free(&rest->views[i]);
    free(rest->views);
    free(rest->tables);
    changelog_reader_free(rest->reader);
    composer_free(&rest->frames);
    draft_close(&rest->spool);
    *rest = (sequel){0};
}
