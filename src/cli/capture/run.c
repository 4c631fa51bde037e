/* Capture's outer loop: connect, copy what is pending, follow, and try again after a failure. */
#include "capture/attach.h"
#include "capture/backlog.h"
#include "capture/notes.h"
#include "capture/reload.h"
#include "capture/slot.h"
#include "capture/stream.h"
#include "report.h"
#include "server/query.h"
#include "server/wait.h"

enum {
    SHORTEST_PAUSE_MS = 25,
    LONGEST_PAUSE_MS = 5000,
    BUSY_SLOT_SILENCE_MS = 2000,
    ONCE_PATIENCE_MS = 90000 /* outlasts the server's default wal_sender_timeout */
};

typedef struct retries {
    int64_t since_ms;
    int64_t pause_ms;
    changelog_error reported;
} retries;

static PGconn *connect_control(capture *run)
{
    PGconn *control = server_connect(&run->address, SERVER_REPLICATION, &run->failure);

    if (control != NULL)
        run->connected = true;
    /* At first a failure is most likely a mistake, unless a known log's server is merely down. */
    else if (!run->connected && run->failure.transient)
        run->failure.transient =
            !run->once && note(run, NOTE_SLOT) != NULL && !server_answers(&run->address);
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

/* Returns false to give up. */
static bool pause_after_failure(capture *run, retries *tries)
{
    const problem *failure = &run->failure;
    int64_t now = clock_ms();

    if (run->progressed || tries->pause_ms == 0)
        *tries = (retries){.since_ms = now, .pause_ms = SHORTEST_PAUSE_MS};
    run->progressed = false;
    if (!failure->transient || (run->once && now - tries->since_ms > ONCE_PATIENCE_MS))
        return false;
    if (strcmp(failure->error.message, tries->reported.message) != 0 &&
        !(problem_is(failure, SLOT_IN_USE) && now - tries->since_ms < BUSY_SLOT_SILENCE_MS)) {
        report_warning("%s; trying again", failure->error.message);
        tries->reported = failure->error;
    }
    wait_for(NULL, 0, tries->pause_ms);
    tries->pause_ms =
        2 * tries->pause_ms < LONGEST_PAUSE_MS ? 2 * tries->pause_ms : LONGEST_PAUSE_MS;
    return true;
}

static int report_end(const capture *run, bool done)
{
    uint64_t position = changelog_writer_durable(run->writer);

    if (!done && run->once) {
        report_error("stopped by a signal before catching up");
        report_hint("The same command goes on from here.");
        return EXIT_FAILURE;
    }
    if (!done && position > 0)
        report_note("stopped at " LSN_FORMAT, LSN_PARTS(position));
    return EXIT_SUCCESS;
}

static int give_up(const capture *run)
{
    report_failure(&run->failure.error);
    if (run->created_slot)
        report_note("slot \"%s\" keeps the server's WAL until capture goes on, or until "
                    "\"changelog drop\" removes it",
                    run->slot);
    return EXIT_FAILURE;
}

int capture_run(capture *run)
{
    retries tries = {0};
    bool done = false;

    /* Retention comes first, since it may be what makes room on a full disk. */
    if (!log_trim(run) || !folder_create(run->log, &run->failure))
        return give_up(run);
    stop_on_signals();
    while (!done && !stop_requested()) {
        run->failure = (problem){0};
        if (attempt(run, &done))
            continue;
        /* A signal may be why it failed, but is no excuse for a log that could not be written. */
        if (stop_requested() ? run->failure.error.code != CHANGELOG_OK
                             : !pause_after_failure(run, &tries))
            return give_up(run);
    }
    return report_end(run, done);
}

void capture_free(capture *run)
{
    changelog_writer_close(run->writer);
    plugin_options_free(&run->options);
    server_address_free(&run->address);
}
