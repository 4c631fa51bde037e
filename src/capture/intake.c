#include "capture/intake.h"

static changelog_status append(stage *self, cl_span frame, changelog_error *error)
{
    return changelog_writer_append(((intake *)self)->writer, frame.data, frame.size, error);
}

changelog_status intake_open(intake *log, const char *path, changelog_error *error)
{
    intake_close(log);
    CL_TRY(changelog_writer_open(path, &log->writer, error));
    log->appender.take = append;
    log->first = &log->appender;
    capture_state_of_writer(&log->state, log->writer);
    return CHANGELOG_OK;
}

void intake_close(intake *log)
{
    changelog_writer_close(log->writer);
    capture_state_free(&log->state);
    *log = (intake){0};
}

void intake_push_stage(intake *log, stage *added)
{
    added->next = log->first;
    log->first = added;
}

void intake_pop_stage(intake *log)
{
    log->first = log->first->next;
}

changelog_status intake_append(intake *log, cl_span frame, changelog_error *error)
{
    return log->first->take(log->first, frame, error);
}

changelog_status intake_sync(intake *log, uint64_t complete, changelog_error *error)
{
    CL_TRY(capture_state_store(&log->state, log->writer, error));
    return changelog_writer_sync(log->writer, complete, error);
}

uint64_t intake_position(const intake *log)
{
    return CL_MAX(changelog_writer_durable(log->writer), log->state.slot_start);
}
