#include "capture/reload/workers.h"

#include <stdlib.h>

#include "capture/reload/progress.h"
#include "server/liveness.h"

typedef struct worker {
    channel from;
    const task *task; /* NULL when idle */
    int64_t blocks_counted;
    bool joined; /* the snapshot */
} worker;

struct crew {
    capture *run;
    plan *work;
    const shared_snapshot *snapshot;
    worker workers[MOST_JOBS];
    size_t size;
    size_t wanted_size;
    size_t next_task;
    progress progress;
};

crew *crew_new(capture *run, plan *work, const shared_snapshot *snapshot)
{
    crew *team = allocated(malloc(sizeof(*team)));

    *team = (crew){
        .run = run,
        .work = work,
        .snapshot = snapshot,
        .wanted_size = CL_MIN((size_t)run->jobs, work->task_count),
        .progress = {run->show_progress, .tables = work->table_count, .blocks = work->blocks}};
    for (size_t i = 0; i < work->table_count; i++)
        team->progress.tables -= work->tables[i].counts_only;
    progress_begin(&team->progress, snapshot->lsn);
    return team;
}

void crew_free(crew *team)
{
    if (team == NULL)
        return;
    progress_erase(&team->progress);
    for (size_t i = 0; i < team->size; i++)
        channel_free(&team->workers[i].from);
    free(team);
}

static changelog_status add_worker(crew *team, changelog_error *error)
{
    capture *run = team->run;
    channel *from = &team->workers[team->size++].from;

    *from = (channel){run->source, .options = team->snapshot->options};
    CL_TRY(channel_open(from, &run->address, SERVER_SQL, error));
    CL_TRY(run->source->prepare(from, error));
    /* The cause of an outdated copy stands until a copy has proved it gone. */
    if (team->size == team->wanted_size && run->outdated_copies == 0)
        retry_resumed(&run->tries);
    return CHANGELOG_OK;
}

static void count_blocks(crew *team, worker *one, int64_t blocks)
{
    blocks = CL_MIN(blocks, one->task->blocks);
    team->progress.blocks_done += blocks - one->blocks_counted;
    one->blocks_counted = blocks;
}

static bool is_given_up(const planned_table *table)
{
    return table->outdated || table->failure != NULL;
}

static changelog_status end_task(crew *team, worker *one, changelog_error *error)
{
    planned_table *table = one->task->table;

    count_blocks(team, one, one->task->blocks);
    if (table->writing == one->task)
        table->writing = NULL;
    one->task = NULL;
    table->tasks_left--;
    if (table->tasks_left > 0)
        return CHANGELOG_OK;
    if (!is_given_up(table) && !table->counts_only) {
        CL_TRY(draft_finish(&table->output, error));
        team->progress.tables_done++;
        if (!team->work->tables_fail_alone)
            retry_progressed(&team->run->tries);
    }
    draft_close(&table->output);
    return CHANGELOG_OK;
}

static changelog_status begin_task(crew *team, worker *one, changelog_error *error)
{
    const shared_snapshot *snapshot = team->snapshot;

    one->task = &team->work->tasks[team->next_task++];
    one->blocks_counted = 0;

    planned_table *table = one->task->table;
    snapshot_range range = one->task->range;
    if (is_given_up(table))
        return end_task(team, one, error);
    if (range.truncate) {
        staged_copy copy = {.lsn = snapshot->lsn, .micros = snapshot->micros, .table = table->id};

        /* The truncate must come before the rows of the other tasks. */
        table->writing = one->task;
        CL_TRY(draft_open(&table->output, team->run->path, copy, &snapshot->view, error));
    }
    if (!one->joined)
        CL_TRY(server_join_snapshot(one->from.db, snapshot->name, error));
    one->joined = true;
    range.accepts_truncated = snapshot->accepts_truncated;
    return team->run->source->snapshot(&one->from, range, error);
}

/* Gives CHANGELOG_OK if the failure in `error` leaves the other tables to go on. */
static changelog_status give_up(crew *team, worker *one, changelog_error *error)
{
    planned_table *table = one->task->table;

    /* The error has aborted the worker's transaction. */
    one->joined = false;
    if (session_failed_with(one->from.db, SNAPSHOT_OUTDATED)) {
        table->outdated = true;
        return CHANGELOG_OK;
    }
    cl_prefix(error, "could not %s %s", table->counts_only ? "count" : "copy", table->name);
    if (!team->work->tables_fail_alone || one->from.db->sqlstate[0] == '\0')
        return error->code;
    if (table->failure == NULL)
        table->failure = memcpy(allocated(malloc(sizeof(*error))), error, sizeof(*error));
    return CHANGELOG_OK;
}

static changelog_status take_frame(crew *team, worker *one, changelog_error *error)
{
    planned_table *table = one->task->table;
    source_message message;
    changelog_status status = channel_next(&one->from, &message, error);

    if (status == CHANGELOG_OK) {
        count_blocks(team, one, message.blocks_read);
        table->rows += message.changes;
        if (table->counts_only || message.frame.size == 0)
            return CHANGELOG_OK;
        /* Nothing may come between the pieces of a large row. */
        table->writing = message.changes == 0 ? one->task : NULL;
        team->progress.rows += message.changes;
        return draft_write(&table->output, message.frame, error);
    }
    if (status == CHANGELOG_AGAIN)
        return status;
    if (status == CHANGELOG_END)
        team->progress.rows -= one->task->range.truncate;
    else
        CL_TRY(give_up(team, one, error));
    return end_task(team, one, error);
}

/*
 * A task that could not write would hold its lock meanwhile. If the writing task were queued behind
 * DDL that waits for that lock, the server could not see the deadlock.
 */
static bool next_task_may_begin(const crew *team)
{
    return team->next_task < team->work->task_count &&
           team->work->tasks[team->next_task].table->writing == NULL;
}

/* CHANGELOG_END if the worker has no task for now. */
static changelog_status step_worker(crew *team, worker *one, wakeup *wake, changelog_error *error)
{
    if (one->task == NULL && !next_task_may_begin(team))
        return CHANGELOG_END;
    if (one->task == NULL)
        return begin_task(team, one, error);
    if (one->task->table->writing != NULL && one->task->table->writing != one->task) {
        liveness_reset(one->from.db);
        return CHANGELOG_AGAIN;
    }

    changelog_status status = take_frame(team, one, error);
    return status == CHANGELOG_AGAIN ? wake_on_input(wake, one->from.db) : status;
}

changelog_status crew_step(crew *team, wakeup *wake, changelog_error *error)
{
    changelog_status outcome = CHANGELOG_END;

    if (team->size < team->wanted_size)
        return add_worker(team, error);
    for (size_t i = 0; i < team->size; i++) {
        changelog_status status = step_worker(team, &team->workers[i], wake, error);

        if (status < CHANGELOG_OK)
            return status;
        if (status != CHANGELOG_END && outcome != CHANGELOG_OK)
            outcome = status;
    }
    if (outcome == CHANGELOG_END)
        progress_finish(&team->progress);
    else
        progress_show(&team->progress);
    return outcome;
}
