#include "capture/succession.h"

#include "capture/attach.h"
#include "common/program/notice.h"

/* A shift changes only the part of a position before the slash, so people can still read it. */
#define SHIFT_UNIT (UINT64_C(1) << 32)

/* Makes the server's `lsn` a position beyond the log's end, and returns that. */
static uint64_t shift_past_log(capture *run, session *control, server_identity *server,
                               uint64_t lsn)
{
    uint64_t end = intake_last_position(&run->log);
    uint64_t shift = lsn > end ? 0 : ((end - lsn) / SHIFT_UNIT + 1) * SHIFT_UNIT;

    server->flushed = lsn_of_position(control, server->flushed) + shift;
    run->log.state.shift = run->address.shift = control->shift = shift;
    run->goal = 0;
    return lsn + shift;
}

void succession_after_failover(capture *run, session *control, server_identity *server,
                               uint64_t fork)
{
    if (fork < intake_position(&run->log))
        run->log.state.slot_start =
            shift_past_log(run, control, server, lsn_of_position(control, fork));
}

changelog_status succession_begin(capture *run, session *control, server_identity *server,
                                  slot_state *slot, changelog_error *error)
{
    capture_state *state = &run->log.state;

    notice_info("going on with database \"%s\" of system %s, and reloading every table",
                server->database, server->system);
    if (slot->exists)
        CL_TRY(slot_drop(control, run->slot, error));
    *slot = (slot_state){0};
    CL_TRY(capture_start_over(run, true, error));
    shift_past_log(run, control, server, lsn_of_position(control, server->flushed));
    if (state->first_system[0] == '\0') {
        TEXT_COPY(state->first_system, state->system);
        TEXT_COPY(state->first_database, state->database);
    }
    state->slot_start = 0;
    state->new_source = true;
    return CHANGELOG_OK;
}
