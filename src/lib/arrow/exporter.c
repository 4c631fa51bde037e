/*
 * Deals a reader's changes out to their tables. The changes of one table wait as a run for as long
 * as they come from one batch, so that they are copied by column even when tables interleave. A
 * batch's last row ends its run, and so no run outlives its batch. In a block, a run goes on from
 * one transaction to the next, through the batch that theirs are slices of.
 */
#include "lib/arrow/target.h"
#include "lib/reader.h"

#include <stdlib.h>

/* What an array costs before it has rows. It bounds how many tables one read opens. */
#define ARRAY_OVERHEAD 1024
/* Beyond this, records take no more rows, which keeps them far from the end of their offsets. */
#define FULL_RECORDS ((size_t)256 << 20)
/* Every row repeats the context, so a long one makes runs short. */
#define RUN_BYTES ((size_t)4 << 20)
#define LONGEST_RUN 4096

struct changelog_exporter {
    changelog_reader *reader;
    unsigned flags;
    changelog_export_handler *handler;
    void *context;
    cl_targets targets;
    cl_targets leaves; /* only for the latest description of each */
    cl_arena scratch;
    cl_spare *spare;

    /* The queue of records. Those from `unfinished` on belong to the current read. */
    cl_records *first;
    cl_records *last;
    cl_records *unfinished;
    size_t bytes;

    const changelog_transaction *transaction; /* NULL between two */
    size_t longest_run;
    uint64_t position;
    changelog_error failure; /* its code is CHANGELOG_OK until something fails */
};

changelog_exporter *changelog_exporter_new(changelog_reader *reader, unsigned flags,
                                           changelog_export_handler *handler, void *context)
{
    changelog_exporter *exporter = calloc(1, sizeof(*exporter));

    if (!exporter || !(exporter->spare = cl_spare_new())) {
        free(exporter);
        return NULL;
    }
    exporter->reader = reader;
    exporter->flags = flags;
    exporter->handler = handler;
    exporter->context = context;
    exporter->position = changelog_reader_position(reader);
    return exporter;
}

static void drop_records(changelog_exporter *exporter)
{
    while (exporter->first)
        changelog_records_release(changelog_exporter_take(exporter));
}

void changelog_exporter_free(changelog_exporter *exporter)
{
    if (!exporter)
        return;
    drop_records(exporter);
    cl_targets_free(&exporter->targets);
    cl_targets_free(&exporter->leaves);
    cl_arena_free(&exporter->scratch);
    cl_spare_release(exporter->spare);
    free(exporter);
}

static changelog_status open_records(changelog_exporter *exporter, cl_target *target,
                                     const changelog_table *table)
{
    cl_records *records = cl_records_new(table, target->plan.names, target->plan.flags);

    if (!records)
        return cl_fail_memory(&exporter->failure);
    cl_records_recycle(records, exporter->spare);
    *(exporter->first ? &exporter->last->next : &exporter->first) = records;
    exporter->last = target->records = records;
    if (!exporter->unfinished)
        exporter->unfinished = records;
    exporter->bytes += (records->column_count + CL_HISTORY_COLUMNS) * ARRAY_OVERHEAD;
    return CHANGELOG_OK;
}

static changelog_status end_run(changelog_exporter *exporter, cl_target *target)
{
    cl_run run = target->run;
    size_t before;

    if (!run.batch)
        return CHANGELOG_OK;
    target->run.batch = NULL;
    before = target->records->shown.bytes;
    CL_TRY(cl_history_append(target->records, run, &exporter->scratch, &exporter->failure));
    exporter->bytes += target->records->shown.bytes - before;
    return CHANGELOG_OK;
}

static changelog_status call_handler(changelog_exporter *exporter, changelog_change change,
                                     changelog_plan *plan)
{
    if (!exporter->handler || exporter->handler(exporter->context, change, plan))
        return CHANGELOG_OK;
    return cl_fail(&exporter->failure, CHANGELOG_ERROR_USAGE, NULL,
                   "the export was stopped by its handler");
}

static const changelog_batch *whole_of(const changelog_batch *batch)
{
    return batch->whole ? batch->whole : batch;
}

/* Leaves the run empty if the plan does not want the change. */
static changelog_status begin_run(changelog_exporter *exporter, cl_target *target,
                                  changelog_change change)
{
    const changelog_batch *batch = change.batch;
    cl_target *leaf =
        cl_target_find(&exporter->leaves, changelog_table_id(batch->table, CHANGELOG_LEAF));
    const cl_records *records;

    if (!leaf)
        return cl_fail_memory(&exporter->failure);
    if (cl_target_set_table(leaf, batch->table) || !cl_target_fits(target, batch->table)) {
        changelog_plan plan = {.flags = exporter->flags};

        CL_TRY(call_handler(exporter, change, &plan));
        CL_TRY(cl_target_plan(target, batch->table, &plan, &exporter->failure));
    }
    if (target->plan.flags & CHANGELOG_LEAVE_OUT ||
        batch->transaction->head.lsn <= target->plan.after)
        return CHANGELOG_OK;
    records = target->records;
    if (!records || records->shown.bytes + whole_of(batch)->encoded_size > FULL_RECORDS)
        CL_TRY(open_records(exporter, target, batch->table));
    target->run = (cl_run){whole_of(batch), batch->first_row + change.row, 0};
    return CHANGELOG_OK;
}

static changelog_status add_event(changelog_exporter *exporter, changelog_change change)
{
    const changelog_batch *batch = change.batch;

    if (batch->header.op == CHANGELOG_DDL && strcmp(batch->event.action, "drop") == 0) {
        uint32_t id = changelog_batch_ddl_id(batch, CHANGELOG_LEAF);
        cl_target *target = cl_target_find(&exporter->targets, id);

        if (target)
            CL_TRY(end_run(exporter, target));
        cl_target_remove(&exporter->targets, id);
        cl_target_remove(&exporter->leaves, id);
    }
    return call_handler(exporter, change, NULL);
}

/* `*target` is that of the previous change, or NULL. */
static changelog_status add_changes(changelog_exporter *exporter, cl_run more, cl_target **target)
{
    const changelog_batch *batch = more.batch;
    changelog_change change = {batch, more.first};
    uint32_t id;
    cl_run *run;

    if (!batch->table) {
        *target = NULL;
        return add_event(exporter, change);
    }
    id = batch->table->description.relations[CHANGELOG_REPORTED].id;
    if ((!*target || (*target)->id != id) && !(*target = cl_target_find(&exporter->targets, id)))
        return cl_fail_memory(&exporter->failure);
    run = &(*target)->run;
    if (run->batch != whole_of(batch)) {
        CL_TRY(end_run(exporter, *target));
        CL_TRY(begin_run(exporter, *target, change));
    }
    if (!run->batch)
        return CHANGELOG_OK;
    run->count += more.count;
    return run->count >= exporter->longest_run || run->first + run->count == run->batch->header.rows
               ? end_run(exporter, *target)
               : CHANGELOG_OK;
}

static changelog_status begin_transaction(changelog_exporter *exporter, changelog_error *error)
{
    changelog_status status =
        changelog_reader_next(exporter->reader, &exporter->transaction, error);

    if (status > 0)
        exporter->position = changelog_reader_position(exporter->reader);
    if (status != CHANGELOG_OK)
        return status;
    if (exporter->transaction->outcome != CHANGELOG_COMMITTED)
        return cl_fail(&exporter->failure, CHANGELOG_ERROR_USAGE, "Turn the option off.",
                       "a reader with the option uncommitted cannot be exported");
    exporter->longest_run = CL_MIN(
        LONGEST_RUN, RUN_BYTES / (cl_span_of(exporter->transaction->head.context).size + 1) + 1);
    return CHANGELOG_OK;
}

/* The reader's errors go to `error`, and the exporter's own to `failure`. */
static changelog_status collect(changelog_exporter *exporter, size_t max_bytes,
                                changelog_error *error)
{
    cl_target *target = NULL;

    while ((exporter->transaction ? exporter->bytes / 2 : exporter->bytes) < max_bytes) {
        size_t room = (max_bytes - exporter->bytes / 2) / sizeof(uint64_t) + 1;
        changelog_status status;
        cl_run run;

        if (!exporter->transaction)
            CL_TRY(begin_transaction(exporter, error));
        status =
            cl_reader_next_run(exporter->reader, CL_MIN(room, exporter->longest_run), &run, error);
        if (status == CHANGELOG_END) {
            exporter->position = exporter->transaction->head.lsn;
            exporter->transaction = NULL;
            continue;
        }
        CL_TRY(status);
        /* So that events, and tables that are left out, do not make one read endless. */
        exporter->bytes += run.batch->table ? run.count * sizeof(uint64_t) : ARRAY_OVERHEAD;
        CL_TRY(add_changes(exporter, run, &target));
    }
    return CHANGELOG_OK;
}

static changelog_status finish(changelog_exporter *exporter)
{
    for (size_t i = 0; i < cl_target_count(&exporter->targets); i++) {
        cl_target *target = cl_target_at(&exporter->targets, i);

        CL_TRY(end_run(exporter, target));
        target->records = NULL;
    }
    for (; exporter->unfinished; exporter->unfinished = exporter->unfinished->next)
        CL_TRY(cl_records_finish(exporter->unfinished, &exporter->failure));
    return CHANGELOG_OK;
}

changelog_status changelog_exporter_read(changelog_exporter *exporter, size_t max_bytes,
                                         changelog_error *error)
{
    uint64_t start = exporter->position;
    changelog_status status = exporter->failure.code;

    exporter->bytes = 0;
    if (!exporter->failure.code)
        status = collect(exporter, CL_MAX(max_bytes, 1), error);
    if (exporter->failure.code || finish(exporter) != CHANGELOG_OK) {
        drop_records(exporter);
        exporter->position = start;
        if (error)
            *error = exporter->failure;
        return exporter->failure.code;
    }
    /* What came before damage is good. The reader will report the damage again. */
    return status < 0 && exporter->bytes ? CHANGELOG_OK : status;
}

const changelog_records *changelog_exporter_take(changelog_exporter *exporter)
{
    cl_records *records = exporter->first;

    if (records)
        exporter->first = records->next;
    return (const changelog_records *)records;
}

uint64_t changelog_exporter_position(const changelog_exporter *exporter, bool *whole)
{
    if (whole)
        *whole = !exporter->transaction;
    return exporter->position;
}
