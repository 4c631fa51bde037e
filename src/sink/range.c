#include "sink/range.h"

#include "common/memory.h"

changelog_status option_point(const option_spec *option, char *value, changelog_error *error)
{
    if (cl_point_parse(value, option->target, error) == CHANGELOG_OK)
        return CHANGELOG_OK;
    return cl_hint(error,
                   "Give a position such as 0/1A2B3C8, a time such as \"2026-03-01 10:00\", "
                   "2026-03-01T10:00:00Z, yesterday or \"15 minutes ago\", or the word latest.");
}

static bool is_after(uint64_t lsn, uint64_t seq, const cl_point *point)
{
    return lsn != point->lsn ? lsn > point->lsn : seq > point->seq;
}

bool point_is_passed(const cl_point *point, const changelog_transaction *txn, uint64_t seq)
{
    int64_t micros;

    if (point->kind == CL_POINT_POSITION)
        return is_after(changelog_transaction_lsn(txn), seq, point);
    if (point->kind != CL_POINT_TIME || !changelog_transaction_time(txn, &micros))
        return false;
    return micros > point->micros;
}

bool range_is_reversed(const range *wanted)
{
    const cl_point *since = &wanted->since;

    if (since->kind != wanted->until.kind)
        return false;
    if (since->kind == CL_POINT_TIME)
        return since->micros > wanted->until.micros;
    return since->kind == CL_POINT_POSITION && is_after(since->lsn, since->seq, &wanted->until);
}

static uint64_t figure(const changelog_log *log, changelog_log_figure which)
{
    return (uint64_t)changelog_log_get(log, which);
}

changelog_status point_find(const cl_point *point, const char *log, uint64_t *position,
                            changelog_error *error)
{
    changelog_status status = CHANGELOG_OK;
    changelog_log *state;

    CL_TRY(changelog_log_open(log, &state, error));

    uint64_t last = figure(state, CHANGELOG_LOG_LAST_LSN);
    if (point->kind == CL_POINT_NONE)
        *position = figure(state, CHANGELOG_LOG_START);
    else if (point->kind == CL_POINT_TIME)
        status = changelog_log_find_time(state, point->micros + 1, position, error);
    else if (point->kind == CL_POINT_LATEST)
        *position = last;
    else if (point->lsn <= figure(state, CHANGELOG_LOG_COMPLETE))
        *position = CL_MIN(point->lsn, last);
    else
        *position = point->lsn;
    changelog_log_close(state);
    return status;
}

short_text point_start_text(const cl_point *point)
{
    short_text text = {"latest"};

    if (point->kind == CL_POINT_POSITION)
        return lsn_text(point_start_lsn(point));
    if (point->kind == CL_POINT_TIME)
        changelog_time_text(point->micros, text.text, sizeof text.text);
    return text;
}

changelog_status range_seek(range *wanted, const char *log, changelog_reader *reader,
                            changelog_error *error)
{
    cl_point end = {CL_POINT_POSITION, UINT64_MAX, CL_LAST_SEQ, 0};
    cl_point *since = &wanted->since;

    if (since->kind == CL_POINT_NONE && wanted->until.kind != CL_POINT_LATEST)
        return CHANGELOG_OK;
    if (log != NULL)
        CL_TRY(point_find(&(cl_point){.kind = CL_POINT_LATEST}, log, &end.lsn, error));
    if (since->kind == CL_POINT_LATEST)
        *since = end;
    if (wanted->until.kind == CL_POINT_LATEST)
        wanted->until = end;
    if (log == NULL || since->kind == CL_POINT_NONE)
        return CHANGELOG_OK;

    /* A reader takes 0 for "the oldest there is", which would hide what retention has removed. */
    uint64_t position = since->lsn > 1 ? since->lsn - point_is_inside_transaction(since) : 1;
    if (since->kind == CL_POINT_TIME)
        CL_TRY(point_find(since, log, &position, error));
    changelog_reader_resume(reader, CL_MIN(position, end.lsn));
    return CHANGELOG_OK;
}

bool range_is_complete(const range *wanted, const char *log, uint64_t reached)
{
    changelog_log *state;

    if (wanted->until.kind != CL_POINT_POSITION)
        return false;
    if (reached >= wanted->until.lsn)
        return true;
    if (changelog_log_open(log, &state, NULL) != CHANGELOG_OK)
        return false;

    bool is_complete = figure(state, CHANGELOG_LOG_COMPLETE) >= wanted->until.lsn &&
                       figure(state, CHANGELOG_LOG_LAST_LSN) <= reached;
    changelog_log_close(state);
    return is_complete;
}
