#include "capture/reload/acknowledger.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/loop.h"
#include "common/program/wait.h"
#include "server/liveness.h"
#include "server/synchronous.h"

enum { MESSAGES_PER_SYNC = 4096 };

/* In memory that both processes share. */
typedef struct acknowledger {
    pid_t child;
    session *first; /* the connection that the child began with */
    _Atomic uint64_t confirmed;
} acknowledger;

/* The child's own state. */
typedef struct interim_stream {
    capture *run;
    channel stream;
    FILE *file;
    uint64_t reached;
    uint64_t confirmed;
    int64_t next_question_ms;
} interim_stream;

static capture_file interim_file(const capture *run)
{
    return (capture_file){run->path, "interim", ".frames"};
}

static changelog_status start_stream(interim_stream *interim, changelog_error *error)
{
    capture *run = interim->run;
    char slot[SLOT_NAME_SIZE];

    interim->reached = interim->confirmed = 0;
    CL_TRY(channel_open(&interim->stream, &run->address, SERVER_REPLICATION, error));
    CL_TRY(slot_copy(interim->stream.db, run->slot, "changelog_interim", slot, error));
    return run->source->follow(&interim->stream, slot, 0, error);
}

static changelog_status sync_and_confirm(interim_stream *interim, bool ask_position,
                                         changelog_error *error)
{
    capture *run = interim->run;

    fflush(interim->file);
    if (ferror(interim->file)) {
        clearerr(interim->file);
        return file_fail(interim_file(run), "write", error);
    }
    if (fdatasync(fileno(interim->file)) != 0)
        return file_fail(interim_file(run), "sync", error);
    CL_TRY(run->source->confirm(&interim->stream, interim->reached, ask_position, error));
    interim->confirmed = interim->reached;
    if (interim->reached > 0 && interim->reached >= run->acknowledger->confirmed) {
        run->acknowledger->confirmed = interim->reached;
        retry_progressed(&run->tries);
    }
    return CHANGELOG_OK;
}

/* It never ends but by a failure. */
static changelog_status step(void *self, wakeup *wake, changelog_error *error)
{
    interim_stream *interim = self;
    changelog_status status = CHANGELOG_OK;
    bool asks = clock_ms() >= interim->next_question_ms;
    source_message message;

    for (int i = 0; i < MESSAGES_PER_SYNC; i++) {
        status = interim->run->source->next(&interim->stream, &message, error);
        if (status != CHANGELOG_OK)
            break;
        if (message.frame.size > 0)
            fwrite(message.frame.data, 1, message.frame.size, interim->file);
        interim->reached = CL_MAX(interim->reached, message.lsn);
    }
    if (status < CHANGELOG_OK)
        return status;
    if (asks)
        interim->next_question_ms = clock_ms() + LIVENESS_POLL_MS;
    if (asks || interim->reached > interim->confirmed)
        return sync_and_confirm(interim, asks, error);
    return status == CHANGELOG_AGAIN ? wake_on_input(wake, interim->stream.db) : status;
}

static _Noreturn void run_child(interim_stream *interim, pid_t parent)
{
    capture *run = interim->run;
    changelog_status status = CHANGELOG_OK;
    changelog_error error;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* The parent ends it. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    retry_begin(&run->tries, run->path, false);
    while (getppid() == parent && !stop_requested()) {
        if (status == CHANGELOG_OK)
            loop_run(&(activity){step, interim}, 1, &error);
        channel_free(&interim->stream);
        cl_prefix(&error, "could not confirm synchronous commits");
        /* Whatever the cause, the commits have nobody else to wait for. */
        cl_recode(&error, CL_ERROR_TRANSIENT);
        retry_pause(&run->tries, &error);
        status = start_stream(interim, &error);
    }
    _exit(EXIT_SUCCESS);
}

static void interim_stream_free(interim_stream *interim)
{
    channel_free(&interim->stream);
    if (interim->file != NULL)
        fclose(interim->file);
}

static changelog_status start_child(capture *run, changelog_error *error)
{
    CL_AUTO(plugin_options) options = capture_state_options(&run->log.state);
    CL_AUTO(interim_stream) interim = {run, .stream = {run->source, .options = &options}};
    pid_t parent = getpid();

    CL_TRY(file_create(interim_file(run), &interim.file, error));
    CL_TRY(folder_sync(run->path, error));
    CL_TRY(start_stream(&interim, error));

    acknowledger *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    run->acknowledger = allocated(shared == MAP_FAILED ? NULL : shared);

    pid_t child = fork();
    if (child == 0)
        run_child(&interim, parent);
    shared->child = child;
    shared->first = interim.stream.db;
    interim.stream.db = NULL;
    if (child > 0)
        return CHANGELOG_OK;
    cl_fail_errno(error, NULL, "could not start a process");
    acknowledger_stop(run);
    return error->code;
}

changelog_status acknowledger_start(capture *run, session *control, changelog_error *error)
{
    synchronous_role role;

    if (run->acknowledger != NULL)
        return CHANGELOG_OK;
    CL_TRY(synchronous_role_of(control, &role, error));
    if (role != SYNCHRONOUS_NEEDED)
        return CHANGELOG_OK;
    if (start_child(run, error) == CHANGELOG_OK)
        return CHANGELOG_OK;
    return cl_prefix(error, "capture is a synchronous standby, and could not keep commits going "
                            "during a copy");
}

uint64_t acknowledger_position(const capture *run)
{
    return run->acknowledger ? run->acknowledger->confirmed : 0;
}

void acknowledger_stop(capture *run)
{
    acknowledger *shared = run->acknowledger;

    if (shared == NULL)
        return;
    if (shared->child > 0) {
        kill(shared->child, SIGKILL);
        waitpid(shared->child, NULL, 0);
        /* It may have been trying again, and status must not go on saying so. */
        retry_begin(&run->tries, run->path, run->once);
    }
    /* This process does not know where in the protocol the child was, and so may send nothing. */
    session_cut_off(shared->first);
    session_close(&shared->first);
    munmap(shared, sizeof(*shared));
    run->acknowledger = NULL;
}

void acknowledger_retire(capture *run)
{
    changelog_error ignored;

    acknowledger_stop(run);
    file_remove(interim_file(run), &ignored);
}
