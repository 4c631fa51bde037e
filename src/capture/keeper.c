#include "capture/keeper.h"

#include "capture/own.h"
#include "capture/repair/judge.h"
#include "capture/repair/report.h"
#include "capture/repair/schedule.h"
#include "common/program/notice.h"
#include "common/program/wait.h"

enum {
    CHORES_MS = 100,
    SAVE_PAUSE_MS = 60000,
    POSITIONS_PER_TURN = 2, /* for DDL changes, and for a reload */
    /* A single run must end, however many tables keep changing. */
    LOOKS_PER_RUN = 60
};

static void tell_stage(const keeper *tables)
{
    const intake *log = &tables->run->log;

    if (log->rows != NULL)
        whole_rows_set_reloading(log->rows, tables->rounds.phase != NO_ROUND ||
                                                log->state.reload != RELOAD_NONE);
}

changelog_status keeper_open(keeper *tables, capture *run, const server_identity *server,
                             changelog_error *error)
{
    ledger *book = &run->book;

    *tables = (keeper){.run = run,
                       .server = server,
                       .eye = {.run = run, .server = server, .wanted = true},
                       .defined = {.eye = &tables->eye},
                       .rounds = {.eye = &tables->eye},
                       .next_save_ms = clock_ms() + SAVE_PAUSE_MS};
    CL_TRY(ledger_catch_up(book, error));
    ledger_take_options(book);
    /* Before any copy, so that whatever changes during one shows at the next look. */
    if (!book->surveyed || capture_state_reloads_all(&run->log.state)) {
        CL_TRY(watch_look_now(&tables->eye, error));
        CL_TRY(definer_write_types(&tables->defined, error));
        CL_TRY(definer_write_tables(&tables->defined, 0, error));
    }
    if (!book->surveyed) {
        CL_TRY(judge_survey(book, &tables->eye.last.found, error));
        CL_TRY(ledger_save(book, error));
    }
    CL_TRY(reloader_open(&tables->rounds, error));
    if (tables->rounds.asked.added.size > 0)
        watch_forget(&tables->eye);
    CL_TRY(ledger_catch_up(book, error));
    ledger_note_unkept(book);
    tell_stage(tables);
    return CHANGELOG_OK;
}

void keeper_free(keeper *tables)
{
    reloader_free(&tables->rounds);
    definer_free(&tables->defined);
    watch_free(&tables->eye);
    cl_buffer_free(&tables->report);
}

static changelog_status write_report(keeper *tables, changelog_error *error)
{
    const changelog_error *failure = &tables->eye.failure;

    tables->run->book.troubled = false;
    return repair_report_write(&tables->run->book, &tables->eye.last.found,
                               failure->code != CHANGELOG_OK ? failure : NULL, &tables->report,
                               error);
}

bool keeper_has_turn(const keeper *tables)
{
    const intake *log = &tables->run->log;

    return tables->eye.ready && !log->in_transaction &&
           intake_position(log) >= tables->eye.last.position;
}

/* Taking a transaction id writes a few bytes of WAL. A standby has to wait for some. */
static changelog_status await_free_positions(keeper *tables, changelog_error *error)
{
    look *seen = &tables->eye.last;

    seen->position = intake_last_position(&tables->run->log) + 1;
    if (tables->server->standby)
        return CHANGELOG_OK;
    return server_run(tables->eye.db, error, "SELECT pg_current_xact_id()");
}

static changelog_status tell_readers(keeper *tables, changelog_error *error)
{
    capture *run = tables->run;
    const look *seen = &tables->eye.last;
    CL_AUTO(own_transaction) txn = {0};

    own_open(&txn, &run->log, tables->server);
    CL_TRY(judge_look(&run->book, seen, run->log.state.repair_off ? NULL : &txn.changes, error));
    CL_TRY(own_commit(&txn, intake_last_position(&run->log) + 1,
                      CL_MAX(seen->micros, run->book.last_micros), error));
    if (run->book.needs_all && !run->log.state.no_snapshot)
        run->log.state.reload = RELOAD_PENDING;
    run->book.needs_all = false;
    CL_TRY(intake_sync(&run->log, 0, error));
    CL_TRY(ledger_catch_up(&run->book, error));
    ledger_sweep(&run->book);
    ledger_note_unkept(&run->book);
    return CHANGELOG_OK;
}

static changelog_status take_turn(keeper *tables, changelog_error *error)
{
    capture *run = tables->run;
    ledger *book = &run->book;

    if (intake_free_positions(&run->log) < POSITIONS_PER_TURN)
        return await_free_positions(tables, error);
    CL_TRY(intake_sync(&run->log, 0, error));
    CL_TRY(ledger_catch_up(book, error));
    ledger_settle(book, &tables->eye.last.view);

    uint64_t covered = ledger_visibility(book).through;
    CL_TRY(definer_write_types(&tables->defined, error));
    CL_TRY(tell_readers(tables, error));
    CL_TRY(definer_write_tables(&tables->defined, covered, error));
    tables->looks += tables->rounds.phase == NO_ROUND;
    CL_TRY(reloader_take_turn(&tables->rounds, !run->once || tables->looks < LOOKS_PER_RUN, error));
    CL_TRY(book->unsaved ? ledger_save(book, error) : ledger_catch_up(book, error));
    book->turns++;
    tables->eye.ready = false;
    tables->next_chores_ms = 0;
    return write_report(tables, error);
}

/* Decides whether there is a reason to look. */
static changelog_status do_chores(keeper *tables, changelog_error *error)
{
    capture *run = tables->run;
    watch *eye = &tables->eye;
    int64_t now = clock_ms();
    int64_t next_ms = INT64_MAX;
    bool has_looks_left = !run->once || tables->looks < LOOKS_PER_RUN;
    bool is_looking = eye->phase != RESTING || eye->ready;

    tables->next_chores_ms = now + CHORES_MS;
    if (run->book.troubled)
        CL_TRY(write_report(tables, error));
    if (now >= tables->next_save_ms) {
        tables->next_save_ms = now + SAVE_PAUSE_MS;
        CL_TRY(ledger_save(&run->book, error));
    }
    CL_TRY(reloader_next_ms(&tables->rounds, &next_ms, error));
    if (tables->rounds.changed_options)
        return CHANGELOG_END;
    if (next_ms == INT64_MAX && tables->rounds.phase == NO_ROUND && has_looks_left)
        next_ms = schedule_next_ms(run);
    if (!is_looking && (next_ms <= now || (run->book.stirred && has_looks_left &&
                                           (!run->once || tables->rounds.phase == NO_ROUND))))
        eye->wanted = true;
    tables->done = run->once && !is_looking && !eye->wanted && next_ms == INT64_MAX &&
                   tables->rounds.phase == NO_ROUND && intake_position(&run->log) >= run->goal;
    if (!tables->done)
        return run->once ? CHANGELOG_OK : definer_step(&tables->defined, error);
    CL_TRY(definer_finish(&tables->defined, error));
    return CHANGELOG_END;
}

/* The stream is worth having even while the catalogs cannot be read. */
static changelog_status step_watch(keeper *tables, wakeup *wake, changelog_error *error)
{
    capture *run = tables->run;
    changelog_status status = watch_step(&tables->eye, wake, error);

    if (tables->eye.ready && run->once)
        run->goal = CL_MAX(run->goal, tables->eye.last.position);
    if (status >= CHANGELOG_OK || status == CL_ERROR_STOPPED || run->once)
        return status;
    backoff_warn(&tables->failures, error);
    return write_report(tables, error);
}

static bool note_outcome(changelog_status status, changelog_status *outcome)
{
    if (status != CHANGELOG_AGAIN)
        *outcome = status;
    return status == CHANGELOG_OK || status == CHANGELOG_AGAIN;
}

static changelog_status step(keeper *tables, wakeup *wake, changelog_error *error)
{
    changelog_status outcome = CHANGELOG_AGAIN;
    /* The snapshot of a copy must not fall into a look, or neither would be the later one. */
    bool takes_snapshot =
        tables->rounds.phase == ROUND_COPYING && tables->rounds.copy.phase == CONNECTING;

    if (takes_snapshot)
        return reloader_step(&tables->rounds, wake, error);
    if (keeper_has_turn(tables))
        return take_turn(tables, error);
    if (clock_ms() >= tables->next_chores_ms)
        CL_TRY(do_chores(tables, error));
    if (note_outcome(ledger_read(&tables->run->book, error), &outcome) &&
        note_outcome(step_watch(tables, wake, error), &outcome))
        note_outcome(reloader_step(&tables->rounds, wake, error), &outcome);
    wake_after(wake, tables->next_chores_ms - clock_ms());
    return outcome;
}

changelog_status keeper_step(void *self, wakeup *wake, changelog_error *error)
{
    keeper *tables = self;
    changelog_status status = step(tables, wake, error);

    tell_stage(tables);
    return status >= CHANGELOG_OK && tables->rounds.changed_options ? CHANGELOG_END : status;
}

changelog_status keeper_outcome(const keeper *tables, changelog_error *error)
{
    const ledger *book = &tables->run->book;
    CL_AUTO(repair_report) report = {0};
    changelog_error words;

    CL_TRY(repair_report_read(&report, book->path, error));
    for (const repair_item *item = report.items; item < report.items + report.count; item++) {
        repair_item_explain(item, book->log->state.repair_off, &words);
        if (item->failure[0] != '\0') {
            *error = words;
            return error->code;
        }
        if (item->due)
            notice_warning("%s", words.message);
    }
    return CHANGELOG_OK;
}
