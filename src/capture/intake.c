#include "capture/intake.h"

#include "capture/rewrite.h"
#include "capture/whole/store.h"
#include "common/program/notice.h"

static void close_stage(intake *log)
{
    whole_rows_close(log->rows);
    log->rows = NULL;
}

static changelog_status check_stage(intake *log, changelog_status status)
{
    if (status != CHANGELOG_OK)
        close_stage(log);
    return status;
}

changelog_status intake_open(intake *log, const char *path, changelog_error *error)
{
    intake_close(log);
    CL_TRY(changelog_writer_open(path, &log->writer, error));
    capture_state_of_writer(&log->state, log->writer);
    return CHANGELOG_OK;
}

void intake_close(intake *log)
{
    close_stage(log);
    changelog_writer_close(log->writer);
    capture_state_free(&log->state);
    *log = (intake){.syncs = log->syncs};
}

changelog_status intake_drop_rows(intake *log, const char *path, changelog_error *error)
{
    close_stage(log);
    return kept_store_remove(path, error);
}

changelog_status intake_keep_rows(intake *log, const char *path, changelog_error *error)
{
    if (log->state.whole_rows.size == 0)
        return intake_drop_rows(log, path, error);
    close_stage(log);
    return check_stage(log, whole_rows_open(path, log->writer, &log->state, &log->rows, error));
}

void intake_reconnect(intake *log)
{
    log->started = log->in_transaction = false;
}

changelog_status intake_append(intake *log, cl_span frame, changelog_error *error)
{
    const capture_state *state = &log->state;
    cl_frame_kind kind = cl_envelope_kind(frame);
    CL_AUTO(cl_buffer) renamed = {0};

    if (kind == CL_FRAME_START && state->first_system[0] != '\0')
        CL_TRY(rewrite_start(&frame, state->first_system, state->first_database, &renamed, error));
    if (log->rows != NULL)
        CL_TRY(check_stage(log, whole_rows_append(log->rows, frame, error)));
    else
        CL_TRY(changelog_writer_append(log->writer, frame.data, frame.size, error));
    log->started |= kind == CL_FRAME_START;
    log->in_transaction = kind == CL_FRAME_PART || kind == CL_FRAME_PIECE;
    return CHANGELOG_OK;
}

changelog_status intake_commit(intake *log, uint64_t position, int64_t micros,
                               changelog_error *error)
{
    log->in_transaction = false;
    if (log->rows != NULL)
        return check_stage(log, whole_rows_commit(log->rows, position, micros, error));
    return changelog_writer_commit(log->writer, position, micros, error);
}

changelog_status intake_sync(intake *log, uint64_t complete, changelog_error *error)
{
    CL_TRY(capture_state_store(&log->state, log->writer, error));
    log->syncs++;
    if (log->rows != NULL)
        return check_stage(log, whole_rows_sync(log->rows, complete, error));
    return changelog_writer_sync(log->writer, complete, error);
}

bool intake_pack(intake *log)
{
    changelog_error error;
    changelog_status status = changelog_writer_pack(log->writer, &error);

    if (status < 0)
        notice_warning("a segment stays unpacked: %s", error.message);
    return status == CHANGELOG_OK;
}

uint64_t intake_position(const intake *log)
{
    return CL_MAX(changelog_writer_durable(log->writer), log->state.slot_start);
}

uint64_t intake_last_position(const intake *log)
{
    return CL_MAX(intake_position(log), changelog_writer_position(log->writer));
}

unsigned intake_free_positions(const intake *log)
{
    return 7 - intake_last_position(log) % 8;
}
