/* The asking side of a reload: it sends a request, and sees it through. */
#include <sys/stat.h>
#include <unistd.h>

#include "capture/continuity.h"
#include "capture/loop.h"
#include "capture/reload/resolve.h"
#include "common/program/notice.h"

enum { POLL_MS = 100, POLLS_BEFORE_NOTICE = 20 };

typedef struct requester {
    capture *run;
    capture_state state; /* of the log, before the request */
    plugin_options options;
    channel from;
    char name[FOLDER_NAME_SIZE];
    int polls;
} requester;

static void requester_free(requester *asker)
{
    capture_state_free(&asker->state);
    plugin_options_free(&asker->options);
    channel_free(&asker->from);
}

static changelog_status read_log(requester *asker, changelog_error *error)
{
    capture *run = asker->run;
    const capture_state *state = &asker->state;
    changelog_log *log;
    struct stat folder;

    CL_TRY(changelog_log_open(run->path, &log, error));
    capture_state_of_log(&asker->state, log);
    changelog_log_close(log);
    if (state->slot[0] == '\0' || state->slot_start == 0)
        return cl_fail(error, CL_ERROR_REFUSED, "Run \"changelog capture\" first.",
                       "the log \"%s\" has no slot yet", run->path);
    CL_TRY(source_of_log(state, &run->source, error));
    if (run->slot != NULL && strcmp(run->slot, state->slot) != 0)
        return cl_refuse(error, "the log is fed by slot \"%s\", not \"%s\"", state->slot,
                         run->slot);
    if (stat(run->path, &folder) != 0 || folder.st_uid == geteuid())
        return CHANGELOG_OK;
    return cl_fail(error, CL_ERROR_REFUSED,
                   "Run resnapshot as the user that runs capture, which could not read the files "
                   "of any other.",
                   "the log \"%s\" belongs to another user", run->path);
}

static changelog_status send_request(requester *asker, char *const *tables, changelog_error *error)
{
    CL_AUTO(request) asked = {0};
    capture *run = asker->run;
    server_identity server;

    asker->options = capture_state_options(&asker->state);
    asker->from = (channel){run->source, .options = &asker->options};
    CL_TRY(channel_open(&asker->from, &run->address, SERVER_REPLICATION, error));
    CL_TRY(server_identify(asker->from.db, &server, error));
    CL_TRY(check_identity(&asker->state, run->path, &server, error));
    CL_TRY(resolve_tables(&asker->from, &asker->options, tables, &asked, error));
    channel_free(&asker->from);
    return request_send(run->path, &asked, asker->name, error);
}

/* Only the writer's lock tells whether capture runs, and it may end while this waits. */
static changelog_status poll_capture(void *self, wakeup *wake, changelog_error *error)
{
    requester *asker = self;

    if (!request_is_waiting(asker->run->path, asker->name))
        return CHANGELOG_END;

    changelog_status status = capture_open_log(asker->run, error);
    if (status != CHANGELOG_ERROR_USAGE)
        return status == CHANGELOG_OK ? CHANGELOG_END : status;
    if (++asker->polls == POLLS_BEFORE_NOTICE)
        notice_info("waiting for capture, which goes on with this even if you interrupt");
    return wake_after(wake, POLL_MS);
}

changelog_status capture_resnapshot(capture *run, char *const *tables, bool wait,
                                    changelog_error *error)
{
    CL_AUTO(requester) asker = {.run = run};

    CL_TRY(read_log(&asker, error));
    CL_TRY(send_request(&asker, tables, error));
    if (!wait)
        return CHANGELOG_OK;
    CL_TRY(loop_run(&(activity){poll_capture, &asker}, 1, error));
    if (run->log.writer != NULL) {
        run->slot = asker.state.slot;
        run->once = run->as_before = true;

        changelog_status status = capture_run(run, error);
        run->slot = NULL;
        CL_TRY(status);
    }
    CL_TRY(request_outcome(run->path, asker.name, error));
    notice_info("the reload is in the log");
    return CHANGELOG_OK;
}
