#include "capture/reload/reload.h"

#include "capture/attach.h"
#include "capture/reload/commit.h"
#include "capture/reload/serving.h"
#include "capture/repair/schedule.h"
#include "common/program/notice.h"
#include "common/program/wait.h"

enum { TRIES_PER_REQUEST = 5, SHORTEST_PAUSE_MS = 25, LONGEST_PAUSE_MS = 5000 };

static capture *run_of(const reloader *rounds)
{
    return rounds->eye->run;
}

static void end_round(reloader *rounds)
{
    copier_free(&rounds->copy);
    sequel_free(&rounds->rest);
    rounds->phase = NO_ROUND;
}

void reloader_free(reloader *rounds)
{
    end_round(rounds);
    staging_free(&rounds->staged);
    request_free(&rounds->asked);
}

static void await_look(reloader *rounds)
{
    rounds->phase = ROUND_COPIED;
    rounds->copied_serial = rounds->eye->last.serial;
    rounds->eye->wanted = true;
}

static changelog_status end_copying(reloader *rounds, changelog_error *error)
{
    capture *run = run_of(rounds);

    CL_TRY(folder_sync(run->path, error));
    CL_TRY(staging_list(run, &rounds->staged, error));
    return record_staged(run, rounds->staged.count, 0, error);
}

/* With nothing in the log to go on from, or no slot, the stream has no reason to come first. */
static changelog_status copy_first(reloader *rounds, changelog_error *error)
{
    capture *run = run_of(rounds);
    const capture_state *state = &run->log.state;
    CL_AUTO(copier) copy = {.run = run, .server = rounds->eye->server};

    if (state->reload != RELOAD_PENDING ||
        (state->slot_start != 0 && changelog_writer_position(run->log.writer) >= state->slot_start))
        return CHANGELOG_OK;
    CL_TRY(loop_run(&(activity){copier_step, &copy}, 1, error));
    CL_TRY(copier_check_none_outdated(&copy, error));
    return end_copying(rounds, error);
}

static changelog_status load_first(reloader *rounds, changelog_error *error)
{
    capture *run = run_of(rounds);

    CL_TRY(copy_first(rounds, error));
    if (run->log.state.reload == RELOAD_PENDING)
        return CHANGELOG_OK;
    return commit_first_copies(run, rounds->eye->server, &rounds->eye->last.found, &rounds->staged,
                               error);
}

changelog_status reloader_open(reloader *rounds, changelog_error *error)
{
    capture *run = run_of(rounds);
    capture_state *state = &run->log.state;

    rounds->pauses = (backoff){.shortest_ms = SHORTEST_PAUSE_MS, .longest_ms = LONGEST_PAUSE_MS};
    rounds->began_ms = clock_ms();
    CL_TRY(staging_remove_drafts(run, error));
    CL_TRY(staging_list(run, &rounds->staged, error));
    /* If someone has removed a staged file, its table is copied again. */
    if (state->reload == RELOAD_COPIED && state->staged != rounds->staged.count)
        state->reload = RELOAD_PENDING;
    if (capture_state_reloads_all(state))
        CL_TRY(load_first(rounds, error));
    CL_TRY(capture_ensure_slot(run, error));
    CL_TRY(serving_resume(run, &rounds->asked, error));
    CL_TRY(staging_list(run, &rounds->staged, error));
    if (state->reload != RELOAD_PENDING && rounds->staged.count > 0)
        await_look(rounds);
    return CHANGELOG_OK;
}

changelog_status reloader_next_ms(reloader *rounds, int64_t *next_ms, changelog_error *error)
{
    capture *run = run_of(rounds);

    *next_ms = INT64_MAX;
    if (rounds->phase != NO_ROUND)
        return CHANGELOG_OK;
    if (run->log.state.reload == RELOAD_NONE) {
        CL_TRY(serving_take(run, &rounds->asked, error));
        rounds->changed_options |= rounds->asked.added.size > 0;
    }
    if (run->log.state.reload != RELOAD_NONE)
        *next_ms = rounds->rest_until_ms;
    return CHANGELOG_OK;
}

/* A request that cannot be met is its sender's problem, and must not stop the other tables. */
static changelog_status fail_pending(reloader *rounds, changelog_error *error)
{
    capture *run = run_of(rounds);
    bool is_request = run->log.state.request[0] != '\0';

    end_round(rounds);
    run->log.state.reload = RELOAD_PENDING;
    if (backoff_may_retry(&rounds->pauses, error) &&
        (!is_request || ++run->request_failures < TRIES_PER_REQUEST)) {
        backoff_warn(&rounds->pauses, error);
        rounds->rest_until_ms = clock_ms() + rounds->pauses.pause_ms;
        return CHANGELOG_OK;
    }
    if (!is_request)
        return error->code;
    rounds->changed_options |= rounds->asked.added.size > 0;
    staging_free(&rounds->staged);
    return serving_refuse(run, &rounds->asked, error);
}

/* The copies that are finished stay good. */
static changelog_status fail_repairs(reloader *rounds, changelog_error *error)
{
    ledger *book = &run_of(rounds)->book;
    const chosen_leaves *leaves = &rounds->copy.leaves;

    for (size_t i = 0; i < leaves->count; i++)
        if (ledger_find(book, leaves->each[i].id) != NULL)
            schedule_failed(book, ledger_find(book, leaves->each[i].id), error);
    end_round(rounds);
    CL_TRY(end_copying(rounds, error));
    if (rounds->staged.count > 0)
        await_look(rounds);
    return CHANGELOG_OK;
}

static changelog_status begin_sequel(reloader *rounds, changelog_error *error)
{
    const plan *work = &rounds->copy.work;

    CL_TRY(sequel_add_staged(&rounds->rest, run_of(rounds), &rounds->staged, error));
    sequel_add_view(&rounds->rest, &rounds->copy.snapshot.view);
    for (size_t i = 0; i < work->table_count; i++)
        sequel_add_table(&rounds->rest, work->tables[i].id, work->tables[i].counts_only);
    return sequel_begin(&rounds->rest, run_of(rounds), error);
}

static changelog_status step_copier(reloader *rounds, wakeup *wake, changelog_error *error)
{
    copier *copy = &rounds->copy;
    bool repairs = copy->leaves.count > 0;
    bool had_plan = copy->phase == COPYING;
    changelog_status status = copier_step(copy, wake, error);

    if (status >= CHANGELOG_OK && !had_plan && copy->phase == COPYING)
        CL_TRY(begin_sequel(rounds, error));
    if (status == CHANGELOG_OK || status == CHANGELOG_AGAIN || status == CL_ERROR_STOPPED)
        return status;
    if (status == CHANGELOG_END) {
        copier_disconnect(copy);
        status = copier_check_none_outdated(copy, error);
        if (status == CHANGELOG_OK || repairs) {
            await_look(rounds);
            return end_copying(rounds, error);
        }
    }
    /* A single run has its own way of trying again. */
    if (repairs)
        return run_of(rounds)->once && status != CL_ERROR_REFUSED ? status
                                                                  : fail_repairs(rounds, error);
    CL_TRY(staging_list(run_of(rounds), &rounds->staged, &(changelog_error){0}));
    return fail_pending(rounds, error);
}

changelog_status reloader_step(reloader *rounds, wakeup *wake, changelog_error *error)
{
    changelog_status read = sequel_read(&rounds->rest, error);

    /* The commit finds that out again, and knows what to do. */
    if (read == CHANGELOG_ERROR_INCOMPLETE) {
        sequel_free(&rounds->rest);
        read = CHANGELOG_OK;
    }
    CL_TRY(CL_MIN(read, CHANGELOG_OK));
    if (rounds->phase != ROUND_COPYING)
        return read;

    changelog_status status = step_copier(rounds, wake, error);
    return status == CHANGELOG_AGAIN ? read : status;
}

static changelog_status begin_round(reloader *rounds, bool repairs, changelog_error *error)
{
    capture *run = run_of(rounds);
    const capture_state *state = &run->log.state;
    copier *copy = &rounds->copy;

    *copy = (copier){.run = run, .server = rounds->eye->server};
    if (state->reload != RELOAD_NONE) {
        if (clock_ms() < rounds->rest_until_ms || rounds->changed_options)
            return CHANGELOG_OK;
        copy->asked = state->request[0] != '\0' ? &rounds->asked : NULL;
    } else if (repairs && schedule_choose(rounds->eye, &copy->leaves, error) != CHANGELOG_OK) {
        end_round(rounds);
        return error->code;
    } else if (copy->leaves.count == 0) {
        return CHANGELOG_OK;
    }
    rounds->phase = ROUND_COPYING;
    rounds->began_ms = clock_ms();
    return CHANGELOG_OK;
}

/* A count says nothing if the table has been in doubt again since. */
static void note_outcomes(reloader *rounds)
{
    const copier *copy = &rounds->copy;
    ledger *book = &run_of(rounds)->book;

    for (size_t i = 0; copy->work.tables_fail_alone && i < copy->work.table_count; i++) {
        const planned_table *done = &copy->work.tables[i];
        const sequel_table *since = sequel_find(&rounds->rest, done->id);
        ledger_table *table = ledger_find(book, done->id);

        if (table == NULL)
            continue;
        if (done->outdated || done->failure != NULL)
            schedule_failed(book, table, done->failure);
        else if (done->counts_only && since != NULL && table->found_at <= copy->snapshot.lsn &&
                 visibility_includes(&copy->snapshot.view, table->changed))
            schedule_counted(book, table, done->rows + since->rows_gained, copy->snapshot.lsn);
    }
}

static void copy_again(ledger *book, const id_list *spoiled, uint64_t position)
{
    for (size_t i = 0; i < spoiled->count; i++) {
        ledger_table *table = ledger_find(book, spoiled->ids[i]);

        for (leaf_entry *part = table ? &table->base : NULL; part != NULL;
             part = leaf_after(&table->base, part))
            ledger_mark_due(book, (ledger_table *)part, CAUSE_OUTDATED_COPY, position);
    }
    book->stirred = true;
}

static changelog_status commit_round(reloader *rounds, changelog_error *error)
{
    capture *run = run_of(rounds);
    const look *seen = &rounds->eye->last;
    CL_AUTO(id_list) spoiled = {0};

    if (sequel_catch_up(&rounds->rest, error) == CHANGELOG_OK)
        note_outcomes(rounds);
    CL_TRY(commit_prepare(run, &seen->found, &rounds->staged, &rounds->rest, &spoiled, error));
    if (spoiled.count > 0 && run->log.state.request[0] != '\0') {
        cl_fail_transient(error, "a table was altered, renamed or dropped during its copy");
        return fail_pending(rounds, error);
    }
    if (spoiled.count > 0 && run->log.state.reload != RELOAD_NONE) {
        copy_again(&run->book, &spoiled, seen->position);
        CL_TRY(ledger_save(&run->book, error));
    }
    CL_TRY(commit_copies(run, rounds->eye->server, &rounds->staged, &rounds->rest,
                         CL_MAX(seen->micros, run->book.last_micros), clock_ms() - rounds->began_ms,
                         error));
    end_round(rounds);
    backoff_reset(&rounds->pauses);
    return CHANGELOG_OK;
}

changelog_status reloader_take_turn(reloader *rounds, bool repairs, changelog_error *error)
{
    if (rounds->phase == NO_ROUND)
        return begin_round(rounds, repairs, error);
    if (rounds->phase == ROUND_COPIED && rounds->eye->last.serial > rounds->copied_serial)
        return commit_round(rounds, error);
    return CHANGELOG_OK;
}
