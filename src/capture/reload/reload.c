#include "capture/reload/reload.h"

#include "capture/reload/acknowledger.h"
#include "capture/reload/copier.h"
#include "common/program/notice.h"
#include "common/program/wait.h"

/* The stream waits while a request is tried again, so it gets only so many chances. */
enum { TRIES_PER_REQUEST = 5 };

changelog_status reload_all(capture *run, bool wanted, changelog_error *error)
{
    capture_state *state = &run->log.state;

    CL_TRY(staging_clear(run, error));
    state->request[0] = '\0';
    state->reload = wanted ? RELOAD_PENDING : RELOAD_NONE;
    state->no_snapshot = !wanted;
    return CHANGELOG_OK;
}

changelog_status reload_is_requested(capture *run, bool *requested, changelog_error *error)
{
    char name[FOLDER_NAME_SIZE] = "";

    if (run->log.state.reload == RELOAD_NONE)
        CL_TRY(request_find(run->path, name, error));
    *requested = name[0] != '\0';
    return CHANGELOG_OK;
}

/* The request's file goes only after the log has recorded its end, and before it forgets it. */
static changelog_status close_request(capture *run, changelog_error *error)
{
    capture_state *state = &run->log.state;

    if (state->reload != RELOAD_NONE || state->request[0] == '\0')
        return CHANGELOG_OK;
    run->request_failures = run->outdated_copies = 0;
    CL_TRY(request_remove(run->path, state->request, error));
    state->request[0] = '\0';
    return CHANGELOG_OK;
}

static changelog_status take_request(capture *run, changelog_error *error)
{
    capture_state *state = &run->log.state;
    char name[FOLDER_NAME_SIZE];

    if (state->reload != RELOAD_NONE)
        return CHANGELOG_OK;
    CL_TRY(request_find(run->path, name, error));
    if (name[0] == '\0')
        return CHANGELOG_OK;
    CL_TRY(staging_clear(run, error));
    TEXT_COPY(state->request, name);
    state->reload = RELOAD_PENDING;
    return intake_sync(&run->log, 0, error);
}

/* Durably records how many copies wait for the stream. With none, the reload is over. */
static changelog_status record_staged(capture *run, size_t count, uint64_t complete,
                                      changelog_error *error)
{
    run->log.state.reload = count > 0 ? RELOAD_COPIED : RELOAD_NONE;
    run->log.state.staged = count;
    return intake_sync(&run->log, complete, error);
}

/* `error` holds the reason. */
static changelog_status refuse_request(capture *run, staging *staged, changelog_error *error)
{
    changelog_error reason = *error;

    notice_warning("a resnapshot failed: %s", reason.message);
    staging_free(staged);
    CL_TRY(staging_clear(run, error));
    CL_TRY(request_refuse(run->path, run->log.state.request, &reason, error));
    CL_TRY(record_staged(run, 0, 0, error));
    return close_request(run, error);
}

static changelog_status end_copying(capture *run, staging *staged, changelog_error *error)
{
    CL_TRY(folder_sync(run->path, error));
    CL_TRY(staging_list(run, staged, error));
    return record_staged(run, staged->count, 0, error);
}

static changelog_status copy_request(capture *run, session *control, bool follows,
                                     changelog_error *error)
{
    CL_AUTO(request) asked = {0};
    cl_buffer *added = &run->log.state.added_tables;

    CL_TRY(request_read(run->path, run->log.state.request, &asked, error));
    CL_TRY(acknowledger_start(run, control, error));
    if (follows)
        CL_TRY(copy_while_following(run, control, &asked, error));
    else
        CL_TRY(copy_tables(run, &asked, error));
    if (asked.added.size > 0)
        text_format(added, "%s%s", added->size ? ", " : "", text_string(&asked.added));
    return CHANGELOG_OK;
}

/* A request that cannot be met is its sender's problem, and must not stop the other tables. */
static changelog_status serve_request(capture *run, session *control, const server_identity *server,
                                      staging *staged, changelog_error *error)
{
    /* A second try does without the stream, which may be what it lacked a connection for. */
    bool follows =
        !run->once && !server->standby && staged->count == 0 && run->request_failures == 0;
    changelog_status status = copy_request(run, control, follows, error);

    if (status == CHANGELOG_OK)
        return end_copying(run, staged, error);
    run->request_failures++;
    if (stop_requested() || (cl_is_transient(status) && run->request_failures < TRIES_PER_REQUEST))
        return status;
    return refuse_request(run, staged, error);
}

changelog_status reload_stage(capture *run, session *control, const server_identity *server,
                              staging *staged, changelog_error *error)
{
    const capture_state *state = &run->log.state;

    CL_TRY(close_request(run, error));
    CL_TRY(take_request(run, error));
    CL_TRY(staging_list(run, staged, error));
    /* If someone has removed a staged file, its table is copied again. */
    if (state->reload == RELOAD_NONE ||
        (state->reload == RELOAD_COPIED && state->staged == staged->count))
        return CHANGELOG_OK;
    if (state->request[0] != '\0')
        return serve_request(run, control, server, staged, error);
    if (state->slot_start != 0)
        CL_TRY(acknowledger_start(run, control, error));
    CL_TRY(copy_tables(run, NULL, error));
    return end_copying(run, staged, error);
}

changelog_status reload_commit(capture *run, const server_identity *server, const staging *staged,
                               changelog_error *error)
{
    CL_AUTO(staging) rest = {0};
    staged_copy first = staged->copies[0];
    uint64_t lsn = staged_commit_lsn(first);
    size_t count = 0;

    CL_TRY(changelog_writer_start(run->log.writer, server->system, server->database, run->slot,
                                  server->version, server->encoding, error));
    for (; count < staged->count && staged_commit_lsn(staged->copies[count]) == lsn; count++)
        CL_TRY(staging_append(run, staged->copies[count], error));
    CL_TRY(changelog_writer_commit(run->log.writer, lsn, first.micros, error));
    CL_TRY(record_staged(run, staged->count - count, first.lsn, error));
    /* This removes the files that the log has taken. */
    CL_TRY(staging_list(run, &rest, error));
    retry_progressed(&run->tries);
    return close_request(run, error);
}
