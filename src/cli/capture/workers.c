#include "capture/workers.h"

#include <endian.h>

#include "capture/progress.h"
#include "common/program/wait.h"
#include "server/liveness.h"
#include "server/query.h"

enum { WAKE_MS = 200 };

typedef struct worker {
    PGconn *connection;
    cl_buffer schema;
    const task *task; /* NULL when idle */
    int64_t blocks_counted;
    bool joined; /* the snapshot */
} worker;

typedef struct crew {
    capture *run;
    plan *work;
    const shared_snapshot *snapshot;
    worker workers[MOST_JOBS];
    size_t size;
    size_t next_task;
    progress progress;
} crew;

static bool connect_worker(crew *team, worker *one)
{
    problem *failure = &team->run->failure;

    one->connection = server_connect(&team->run->address, SERVER_SQL, failure);
    return one->connection != NULL &&
           snapshot_find_functions(one->connection, &one->schema, failure);
}

/* An outdated table aborts the transaction, so a worker may have to join more than once. */
static bool join_snapshot(crew *team, worker *one)
{
    problem *failure = &team->run->failure;

    if (one->joined && PQtransactionStatus(one->connection) == PQTRANS_INTRANS)
        return true;
    one->joined = true;
    return snapshot_join(one->connection, team->snapshot->name, failure) &&
           server_run(one->connection, failure, "SET LOCAL pg_changelog.accept_truncated = %s",
                      team->snapshot->accepts_truncated ? "on" : "off");
}

static bool send_task(crew *team, worker *one)
{
    cl_buffer sql = {0};

    snapshot_add_query(&sql, text_string(&one->schema), team->snapshot->options, one->task->range);
    bool sent = server_send_for_rows(one->connection, text_string(&sql), &team->run->failure);
    cl_buffer_free(&sql);
    return sent;
}

static void count_blocks(crew *team, worker *one, int64_t blocks)
{
    blocks = blocks < one->task->blocks ? blocks : one->task->blocks;
    team->progress.blocks_done += blocks - one->blocks_counted;
    one->blocks_counted = blocks;
}

static bool end_task(crew *team, worker *one)
{
    planned_table *table = one->task->table;

    count_blocks(team, one, one->task->blocks);
    if (table->writing == one->task)
        table->writing = NULL;
    one->task = NULL;
    if (--table->tasks_left > 0)
        return true;
    if (table->outdated) {
        draft_abandon(&table->output);
        return true;
    }
    team->progress.tables_done++;
    retry_progressed(&team->run->tries);
    return staging_finish(team->run, &table->output);
}

static bool begin_task(crew *team, worker *one)
{
    one->task = &team->work->tasks[team->next_task++];
    one->blocks_counted = 0;

    planned_table *table = one->task->table;
    if (table->outdated)
        return end_task(team, one);
    if (one->task->range.truncate) {
        staged_copy copy = {team->snapshot->lsn, team->snapshot->micros, table->id};

        /* The truncate must come before the rows of the other tasks. */
        table->writing = one->task;
        if (!staging_open(team->run, copy, &table->output))
            return false;
    }
    return join_snapshot(team, one) && send_task(team, one);
}

static int64_t binary_number(const PGresult *row, int column)
{
    uint64_t bytes;

    memcpy(&bytes, PQgetvalue(row, 0, column), sizeof(bytes));
    return (int64_t)be64toh(bytes);
}

static bool take_frame(crew *team, worker *one, const PGresult *row)
{
    planned_table *table = one->task->table;
    int64_t changes = binary_number(row, FRAME_CHANGES);

    /* A frame without changes is a piece of a large row, and nothing may come between those. */
    table->writing = changes == 0 ? one->task : NULL;
    team->progress.rows += changes;
    count_blocks(team, one, binary_number(row, FRAME_BLOCKS_READ));
    return staging_write(team->run, &table->output, PQgetvalue(row, 0, FRAME_BYTES),
                         (size_t)PQgetlength(row, 0, FRAME_BYTES));
}

static bool take_result(crew *team, worker *one, const PGresult *result)
{
    problem *failure = &team->run->failure;

    if (result == NULL)
        return end_task(team, one);
    if (PQresultStatus(result) == PGRES_SINGLE_TUPLE)
        return take_frame(team, one, result);
    if (PQresultStatus(result) == PGRES_TUPLES_OK) {
        team->progress.rows -= one->task->range.truncate;
        return true;
    }
    problem_from_server(failure, one->connection, result);
    if (!problem_is(failure, SNAPSHOT_OUTDATED))
        return problem_prefix(failure, "could not copy %s", one->task->table->name);
    one->task->table->outdated = true;
    return true;
}

static bool may_write(const worker *one)
{
    return one->task != NULL &&
           (one->task->table->writing == NULL || one->task->table->writing == one->task);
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

/* Does one thing that needs no waiting, if there is one. */
static bool step(crew *team, worker *one, bool *moved)
{
    if (one->task == NULL && next_task_may_begin(team)) {
        *moved = true;
        return begin_task(team, one);
    }
    if (!may_write(one) || PQisBusy(one->connection))
        return true;
    *moved = true;

    PGresult *result = PQgetResult(one->connection);
    bool taken = take_result(team, one, result);
    PQclear(result);
    return taken;
}

/* Reading only when libpq has no whole row keeps its buffers at the size of a frame. */
static bool receive(crew *team, bool *finished)
{
    struct pollfd sockets[MOST_JOBS];

    *finished = true;
    for (size_t i = 0; i < team->size; i++) {
        const worker *one = &team->workers[i];

        sockets[i] = (struct pollfd){may_write(one) ? PQsocket(one->connection) : -1, POLLIN, 0};
        *finished = *finished && one->task == NULL;
    }
    if (!*finished)
        wait_for(sockets, team->size, WAKE_MS);
    for (size_t i = 0; i < team->size; i++) {
        PGconn *connection = team->workers[i].connection;

        if (!may_write(&team->workers[i]))
            liveness_reset(connection);
        else if (!server_consume(connection, &team->run->failure))
            return false;
    }
    return true;
}

static bool work_through(crew *team)
{
    bool finished = false;

    while (!finished) {
        bool moved = false;

        if (stop_requested())
            return problem_set(&team->run->failure, "stopped by a signal");
        for (size_t i = 0; i < team->size; i++)
            if (!step(team, &team->workers[i], &moved))
                return false;
        if (!moved && !receive(team, &finished))
            return false;
        progress_show(&team->progress);
    }
    return true;
}

bool workers_copy(capture *run, plan *work, const shared_snapshot *snapshot)
{
    crew team = {.run = run,
                 .work = work,
                 .snapshot = snapshot,
                 .progress = {.tables = work->table_count, .blocks = work->blocks}};
    bool copied = true;

    progress_begin(&team.progress, snapshot->lsn);
    while (copied && team.size < (size_t)run->jobs && team.size < work->task_count)
        copied = connect_worker(&team, &team.workers[team.size++]);
    /* The cause of an outdated copy stands until a copy has proved it gone. */
    if (copied && run->outdated_copies == 0)
        retry_resumed(&run->tries);
    copied = copied && work_through(&team);
    progress_end(&team.progress, copied);
    for (size_t i = 0; i < team.size; i++) {
        server_cancel(team.workers[i].connection);
        PQfinish(team.workers[i].connection);
        cl_buffer_free(&team.workers[i].schema);
    }
    return copied;
}
