#include "capture/reload/serving.h"

#include "capture/reload/commit.h"
#include "common/program/notice.h"

/* The request's file goes only after the log has recorded its end, and before it forgets it. */
static changelog_status close_request(capture *run, request *asked, changelog_error *error)
{
    capture_state *state = &run->log.state;

    request_free(asked);
    if (state->request[0] == '\0')
        return CHANGELOG_OK;
    run->request_failures = run->outdated_copies = 0;
    CL_TRY(request_remove(run->path, state->request, error));
    state->request[0] = '\0';
    return CHANGELOG_OK;
}

static bool ends_with(const cl_buffer *text, const cl_buffer *end)
{
    return end->size > 0 && text->size >= end->size &&
           memcmp(text->data + text->size - end->size, end->data, end->size) == 0;
}

changelog_status serving_refuse(capture *run, request *asked, changelog_error *error)
{
    cl_buffer *added = &run->log.state.added_tables;
    changelog_error reason = *error;

    notice_warning("a resnapshot failed: %s", reason.message);
    if (ends_with(added, &asked->added))
        added->size -= CL_MIN(added->size, asked->added.size + strlen(", "));
    CL_TRY(staging_clear(run, error));
    CL_TRY(request_refuse(run->path, run->log.state.request, &reason, error));
    CL_TRY(record_staged(run, 0, 0, error));
    return close_request(run, asked, error);
}

static changelog_status read_pending(capture *run, request *asked, changelog_error *error)
{
    capture_state *state = &run->log.state;
    cl_buffer *added = &state->added_tables;

    if (request_read(run->path, state->request, asked, error) != CHANGELOG_OK)
        return serving_refuse(run, asked, error);
    if (asked->added.size > 0 && !ends_with(added, &asked->added))
        text_format(added, "%s%s", added->size ? ", " : "", text_string(&asked->added));
    return intake_sync(&run->log, 0, error);
}

changelog_status serving_take(capture *run, request *asked, changelog_error *error)
{
    capture_state *state = &run->log.state;

    CL_TRY(close_request(run, asked, error));
    CL_TRY(request_find(run->path, state->request, error));
    if (state->request[0] == '\0')
        return CHANGELOG_OK;
    state->reload = RELOAD_PENDING;
    return read_pending(run, asked, error);
}

changelog_status serving_resume(capture *run, request *asked, changelog_error *error)
{
    const capture_state *state = &run->log.state;
    CL_AUTO(staging) staged = {0};

    if (state->reload != RELOAD_NONE)
        return state->request[0] != '\0' ? read_pending(run, asked, error) : CHANGELOG_OK;
    /* The copies of a round of repairs go into the log first. */
    CL_TRY(staging_list(run, &staged, error));
    return staged.count > 0 ? close_request(run, asked, error) : serving_take(run, asked, error);
}
