/* Capture's outer loop: connect, copy what is pending, follow, and try again after a failure. */
#include <errno.h>

#include "capture/acknowledger.h"
#include "capture/attach.h"
#include "capture/backlog.h"
#include "capture/notes.h"
#include "capture/reload.h"
#include "capture/slot.h"
#include "capture/stream.h"
#include "common/program/wait.h"
#include "common/settings.h"
#include "report.h"
#include "server/query.h"
#include "server/unmatched.h"

static void warn(void *unused, const char *sentence)
{
    (void)unused;
    notice_warning("%s", sentence);
}

static PGconn *connect_control(capture *run)
{
    PGconn *control = server_connect(&run->address, SERVER_REPLICATION, &run->failure);

    if (run->connected)
        return control;
    /* At first a failure is most likely a mistake, unless a known log's server is merely down. */
    if (control == NULL && run->failure.transient && !run->once && note(run, NOTE_SLOT) != NULL) {
        if (!server_answers(&run->address))
            return NULL;
        /* It may have come up this very moment. */
        control = server_connect(&run->address, SERVER_REPLICATION, &run->failure);
    }
    run->failure.transient = false;
    run->connected = control != NULL;
    if (run->connected)
        unmatched_report(control, &run->options, warn, NULL);
    return control;
}

static bool find_goal(capture *run, PGconn *control, const source *server)
{
    return !run->once || run->goal != 0 ||
           source_present_position(control, server, &run->goal, &run->failure);
}

/*
 * Brings the log to the next reload and commits that, or to the end. The stream is started anew
 * after each reload, because what it had sent beyond that position was dropped.
 */
static bool advance(capture *run, PGconn **control, const source *server, const staging *staged,
                    bool *done)
{
    uint64_t reload_lsn = staged->count > 0 ? staged->copies[0].lsn : NO_RELOAD;
    stream_end end = without_postponement(reload_lsn) <= resume_position(run)
                         ? STREAM_AT_RELOAD
                         : backlog_drain(run, *control, server, reload_lsn);
    bool requested = false;

    if (end == STREAM_PAUSED)
        end = stream_follow(run, control, server, reload_lsn);
    if (end == STREAM_AT_RELOAD)
        return reload_commit(run, server, staged);
    if (end == STREAM_FAILED || !reload_is_requested(run, &requested))
        return false;
    *done = end == STREAM_AT_GOAL && !requested;
    return true;
}

static bool attempt(capture *run, bool *done)
{
    /* Retention comes first, since it may be what makes room on a full disk. */
    if (!log_trim(run) || !folder_create(run->log, &run->failure))
        return false;

    PGconn *control = connect_control(run);
    source server;
    staging staged = {0};
    bool fine = control != NULL && source_identify(control, &server, &run->failure) &&
                find_goal(run, control, &server) && capture_attach(run, control, &server) &&
                reload_stage(run, control, &server, &staged) &&
                advance(run, &control, &server, &staged, done);

    free(staged.copies);
    PQfinish(control);
    return fine;
}

static bool retention_may_help(const capture *run)
{
    const changelog_error *error = &run->failure.error;
    bool retains = false;

    for (int i = 0; i < RETENTION_OPTIONS; i++)
        retains |= run->writer_options[i] != NULL && !cl_is_word(run->writer_options[i], "off");
    return retains && error->code == CHANGELOG_ERROR_IO &&
           (strstr(error->message, strerror(ENOSPC)) || strstr(error->message, strerror(EDQUOT)));
}

/*
 * On a full disk, retention makes room as soon as the subscribers have read on. A writer's failure
 * is final, so the log is opened again, which also frees what was not synced.
 */
static bool make_room(capture *run)
{
    if (capture_open_log(run) != EXIT_SUCCESS)
        return false;
    /* --once waits for no subscriber, and so goes on only while it gets somewhere. */
    run->failure.transient = !run->once || run->tries.pause_ms == 0;
    /* A whole window might never fit, and streaming syncs much sooner. */
    run->window = 0;
    return true;
}

static bool may_try_again(capture *run)
{
    /* A signal may be why it failed, but is no excuse for a log that could not be written. */
    if (stop_requested())
        return run->failure.error.code == CHANGELOG_OK;
    if (retention_may_help(run) && !make_room(run))
        return false;
    return retry_pause(&run->tries, &run->failure);
}

static int report_end(const capture *run, bool done)
{
    uint64_t position = changelog_writer_durable(run->writer);

    if (!done && run->once) {
        notice_error("stopped by a signal before catching up");
        notice_hint("The same command goes on from here.");
        return EXIT_FAILURE;
    }
    if (!done && position > 0)
        notice_info("stopped at " LSN_FORMAT, LSN_PARTS(position));
    return EXIT_SUCCESS;
}

static int give_up(const capture *run)
{
    report_failure(&run->failure.error);
    if (run->created_slot)
        notice_info("slot \"%s\" keeps the server's WAL until capture goes on, or until "
                    "\"changelog drop\" removes it",
                    run->slot);
    return EXIT_FAILURE;
}

static int keep_trying(capture *run)
{
    bool done = false;

    stop_on_signals();
    while (!done && !stop_requested()) {
        run->failure = (problem){0};
        if (!attempt(run, &done) && !may_try_again(run))
            return give_up(run);
    }
    return report_end(run, done);
}

int capture_run(capture *run)
{
    retry_begin(&run->tries, run->log, run->once);

    int status = keep_trying(run);
    acknowledger_stop(run);
    retry_resumed(&run->tries);
    return status;
}

void capture_free(capture *run)
{
    changelog_writer_close(run->writer);
    plugin_options_free(&run->options);
    server_address_free(&run->address);
}
