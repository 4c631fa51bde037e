/* Capture from the top: connect, copy what is pending, follow, and try again after a failure. */
#include <errno.h>

#include "capture/attach.h"
#include "capture/backlog.h"
#include "capture/reload/acknowledger.h"
#include "capture/reload/reload.h"
#include "common/program/notice.h"
#include "common/program/units.h"
#include "common/program/wait.h"
#include "common/settings.h"
#include "server/unmatched.h"

changelog_status capture_open_log(capture *run, changelog_error *error)
{
    static const char *const names[] = {"retain-age", "retain-size", "max-size", "segment-size"};

    CL_TRY(intake_open(&run->log, run->path, error));
    for (size_t i = 0; i < WRITER_OPTIONS; i++) {
        if (run->writer_options[i] == NULL)
            continue;
        if (changelog_writer_set(run->log.writer, names[i], run->writer_options[i], error) < 0)
            return cl_recode(error, CL_ERROR_ARGUMENT);
    }
    return CHANGELOG_OK;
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
    unmatched_report(*control, &run->options, warn, NULL);
    return CHANGELOG_OK;
}

/*
 * Brings the log to the next reload and commits that, or to the end. The stream is started anew
 * after each reload, because what it had sent beyond that position was dropped.
 */
static changelog_status advance(capture *run, session **control, const server_identity *server,
                                const staging *staged, bool *done, changelog_error *error)
{
    uint64_t reload_lsn = staged->count > 0 ? staged->copies[0].lsn : NO_RELOAD;
    arrival arrived = ARRIVED_AT_RELOAD;
    bool requested = false;

    if (reload_lsn > intake_position(&run->log))
        CL_TRY(backlog_drain(run, *control, server, reload_lsn, &arrived, error));
    if (arrived == ARRIVED_NOWHERE)
        CL_TRY(follow_stream(run, control, server, reload_lsn, &arrived, error));
    if (arrived == ARRIVED_AT_RELOAD)
        return reload_commit(run, server, staged, error);
    CL_TRY(reload_is_requested(run, &requested, error));
    *done = arrived == ARRIVED_AT_GOAL && !requested;
    return CHANGELOG_OK;
}

static changelog_status attempt(capture *run, bool *done, changelog_error *error)
{
    AUTO_SESSION *control = NULL;
    CL_AUTO(staging) staged = {0};
    server_identity server;

    /* Retention comes first, since it may be what makes room on a full disk. */
    CL_TRY(changelog_writer_trim(run->log.writer, error));
    CL_TRY(folder_create(run->path, error));
    if (run->connected)
        CL_TRY(server_connect(&run->address, SERVER_REPLICATION, &control, error));
    else
        CL_TRY(connect_first(run, &control, error));
    CL_TRY(server_identify(control, &server, error));
    if (run->once && run->goal == 0)
        CL_TRY(server_present_position(control, &server, &run->goal, error));
    CL_TRY(capture_attach(run, control, &server, error));
    CL_TRY(reload_stage(run, control, &server, &staged, error));
    return advance(run, &control, &server, &staged, done, error);
}

static bool retention_may_help(const capture *run, const changelog_error *error)
{
    bool retains = false;

    for (int i = RETAIN_AGE; i <= MAX_SIZE; i++)
        retains |= run->writer_options[i] != NULL && !cl_is_word(run->writer_options[i], "off");
    return retains && error->code == CHANGELOG_ERROR_IO &&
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

changelog_status capture_run(capture *run, changelog_error *error)
{
    stop_on_signals();
    retry_begin(&run->tries, run->path, run->once);

    changelog_status status = keep_trying(run, error);
    acknowledger_stop(run);
    retry_resumed(&run->tries);
    return status;
}

void capture_free(capture *run)
{
    intake_close(&run->log);
    plugin_options_free(&run->options);
    server_address_free(&run->address);
}
