/* Capture from the top: connect, copy what is pending, follow, and try again after a failure. */
#include <errno.h>

#include "capture/attach.h"
#include "capture/backlog.h"
#include "capture/follower.h"
#include "common/program/notice.h"
#include "common/program/units.h"
#include "common/program/wait.h"
#include "common/settings.h"
#include "server/unmatched.h"

changelog_status capture_open_log(capture *run, changelog_error *error)
{
    static const char *const names[] = {"retain-age", "retain-size", "max-size", "segment-size"};

    CL_TRY(intake_open(&run->log, run->path, error));
    CL_TRY(source_of_log(&run->log.state, &run->source, error));
    for (size_t i = 0; i < WRITER_OPTIONS; i++) {
        if (run->writer_options[i] == NULL)
            continue;
        if (changelog_writer_set(run->log.writer, names[i], run->writer_options[i], error) < 0)
            return cl_recode(error, CL_ERROR_ARGUMENT);
    }
    return changelog_writer_set(run->log.writer, "pack", run->no_pack ? "off" : "on", error);
}

static void warn(void *unused, const char *sentence)
{
    (void)unused;
    notice_warning("%s", sentence);
}

/* At first a failure is most likely a mistake, unless a known log's server is merely down. */
static changelog_status connect_first(capture *run, session **control, changelog_error *error)
{
    changelog_status status = server_connect(&run->address, SERVER_REPLICATION, control, error);

    if (cl_is_transient(status) && !run->once && run->log.state.slot[0] != '\0') {
        if (!server_answers(&run->address))
            return status;
        /* It may have come up this very moment. */
        status = server_connect(&run->address, SERVER_REPLICATION, control, error);
    }
    if (status != CHANGELOG_OK)
        return cl_recode(error, CL_ERROR_REFUSED);
    run->connected = true;
    unmatched_report(*control, &run->options, run->whole_rows, warn, NULL);
    return CHANGELOG_OK;
}

static bool retains(const capture *run)
{
    for (int i = RETAIN_AGE; i <= MAX_SIZE; i++)
        if (run->writer_options[i] != NULL && !cl_is_word(run->writer_options[i], "off"))
            return true;
    return false;
}

/* On a full disk the ledger cannot be saved until retention has made room. */
changelog_status capture_trim(capture *run, bool urgent, changelog_error *error)
{
    changelog_error failure;

    if (!retains(run) || (!urgent && clock_ms() < run->book.next_save_ms))
        return CHANGELOG_OK;
    CL_TRY(ledger_catch_up(&run->book, error));

    changelog_status saved = ledger_save(&run->book, &failure);
    CL_TRY(changelog_writer_trim(run->log.writer, error));
    return saved == CHANGELOG_OK ? saved : ledger_save(&run->book, error);
}

static changelog_status advance(capture *run, session **control, const server_identity *server,
                                bool *done, changelog_error *error)
{
    CL_AUTO(keeper) tables = {0};
    bool arrived = false;

    CL_TRY(keeper_open(&tables, run, server, error));
    if (run->once && run->goal == 0)
        CL_TRY(server_present_position(*control, server, &run->goal, error));
    CL_TRY(backlog_drain(run, *control, server, &arrived, error));
    CL_TRY(follow_stream(run, control, &tables, arrived, error));
    CL_TRY(ledger_save(&run->book, error));
    while (!stop_requested() && intake_pack(&run->log))
        continue;
    CL_TRY(capture_trim(run, true, error));
    *done = tables.done;
    return *done ? keeper_outcome(&tables, error) : CHANGELOG_OK;
}

static changelog_status attempt(capture *run, bool *done, changelog_error *error)
{
    AUTO_SESSION *control = NULL;
    server_identity server;

    intake_reconnect(&run->log);
    run->address.shift = run->log.state.shift;
    if (run->book.reader == NULL)
        CL_TRY(ledger_open(&run->book, run->path, &run->log, error));
    CL_TRY(folder_create(run->path, error));
    /* Retention comes first, since it may be what makes room on a full disk. */
    CL_TRY(capture_trim(run, true, error));
    if (run->connected)
        CL_TRY(server_connect(&run->address, SERVER_REPLICATION, &control, error));
    else
        CL_TRY(connect_first(run, &control, error));
    CL_TRY(server_identify(control, &server, error));
    CL_TRY(capture_attach(run, control, &server, error));
    CL_TRY(intake_keep_rows(&run->log, run->path, error));
    return advance(run, &control, &server, done, error);
}

static bool retention_may_help(const capture *run, const changelog_error *error)
{
    return retains(run) && error->code == CHANGELOG_ERROR_IO &&
           (strstr(error->message, strerror(ENOSPC)) || strstr(error->message, strerror(EDQUOT)));
}

/* Gives CHANGELOG_OK to try again, after a pause. */
static changelog_status recover(capture *run, changelog_error *error)
{
    /* A signal may be why it failed, but is no excuse for a log that could not be written. */
    if (stop_requested())
        return cl_is_library_error(error->code) ? error->code : CHANGELOG_OK;
    /*
     * On a full disk, retention makes room as soon as the subscribers have read on. A writer's
     * failure is final, so the log is opened again, which also frees what was not synced.
     */
    if (retention_may_help(run, error)) {
        CL_TRY(capture_open_log(run, error));
        /* --once waits for no subscriber, and so goes on only while it gets somewhere. */
        if (!run->once || run->tries.pauses.pause_ms == 0)
            cl_recode(error, CL_ERROR_TRANSIENT);
        /* A whole window might never fit, and streaming syncs much sooner. */
        run->window = 0;
    }
    return retry_pause(&run->tries, error) ? CHANGELOG_OK : error->code;
}

static changelog_status keep_trying(capture *run, changelog_error *error)
{
    bool done = false;

    while (!done && !stop_requested())
        if (attempt(run, &done, error) != CHANGELOG_OK)
            CL_TRY(recover(run, error));
    if (!done && run->once)
        return cl_fail(error, CL_ERROR_STOPPED, "The same command goes on from here.",
                       "stopped by a signal before catching up");
    if (!done && changelog_writer_durable(run->log.writer) > 0)
        notice_info("stopped at %s", lsn_text(changelog_writer_durable(run->log.writer)).text);
    return CHANGELOG_OK;
}

/* A move to another plugin takes a new slot, so the history that the old one holds comes first. */
static void drain_former_slot(capture *run)
{
    const capture given = *run;
    char slot[SLOT_NAME_SIZE];
    changelog_error error;
    bool done = false;

    TEXT_COPY(slot, run->log.state.slot);
    run->source = source_named(run->log.state.plugin);
    run->slot = slot;
    run->once = run->as_before = true;
    run->accept_gap = run->new_source = false;
    if (attempt(run, &done, &error) != CHANGELOG_OK)
        notice_warning("could not read slot \"%s\" to its end: %s", slot, error.message);
    run->source = given.source;
    run->slot = given.slot;
    run->once = given.once;
    run->as_before = given.as_before;
    run->accept_gap = given.accept_gap;
    run->new_source = given.new_source;
    run->goal = 0;
}

changelog_status capture_run(capture *run, changelog_error *error)
{
    stop_on_signals();
    retry_begin(&run->tries, run->path, run->once);
    if (capture_changes_plugin(run) && run->log.state.slot_start != 0)
        drain_former_slot(run);

    changelog_status status = keep_trying(run, error);
    retry_resumed(&run->tries);
    return status;
}

void capture_free(capture *run)
{
    ledger_free(&run->book);
    intake_close(&run->log);
    plugin_options_free(&run->options);
    server_address_free(&run->address);
}
