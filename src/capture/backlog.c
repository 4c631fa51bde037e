#include "capture/backlog.h"

#include "capture/window.h"
#include "common/program/notice.h"
#include "common/program/units.h"

enum {
    SMALLEST_PART_OF_WINDOW = 64,
    /*
     * Each call reads again from the slot's restart_lsn, which trails by about a window, or by more
     * behind a long transaction. A limit on that keeps the total work linear.
     */
    MOST_WINDOWS_REREAD = 3,
    FLUSH_POLL_MS = 10,
    SAMPLE_SIZE = 2 << 20,
    SAMPLE_SLACK = 256 << 10,
    SMALLEST_BACKLOG_TO_SAMPLE = 32 << 20
};

#define NO_GOAL UINT64_MAX

typedef struct backlog {
    capture *run;
    window_reader windows;
    uint64_t goal; /* or NO_GOAL */
    bool begun;
    bool arrived;
} backlog;

/* In earlier releases, advancing a slot could let VACUUM remove catalog rows that it needs. */
static bool advances_safely(int version)
{
    static const int fixed_in[] = {140018, 150013, 160009, 170005};

    for (size_t i = 0; i < CL_LENGTH(fixed_in); i++)
        if (version / 10000 == fixed_in[i] / 10000)
            return version >= fixed_in[i];
    return true;
}

/*
 * SQL saves the server a system call for each WAL record, but takes the output through a temporary
 * file. Large values make few records and much output. A small first window tells which it is.
 */
static bool streams_faster(const window_reader *windows)
{
    return windows->frame_bytes > windows->wal_bytes / 2 + SAMPLE_SLACK;
}

static uint64_t next_window(const backlog *drain, uint64_t left)
{
    uint64_t window = (uint64_t)drain->run->window;

    if (drain->windows.wal_bytes == 0 && left > SMALLEST_BACKLOG_TO_SAMPLE)
        window = CL_MIN(window, SAMPLE_SIZE);
    return CL_MIN(left, window);
}

/* Reads the slot's state. Once windows have begun, it first moves the slot to the durable end. */
static changelog_status confirm(backlog *drain, slot_state *slot, changelog_error *error)
{
    capture *run = drain->run;
    session *db = drain->windows.control.db;
    uint64_t position = intake_position(&run->log);

    CL_TRY(slot_read(db, run->slot, run->source->plugin, slot, error));
    if (!drain->begun || slot->confirmed >= position)
        return CHANGELOG_OK;
    CL_TRY(slot_advance(db, run->slot, position, error));
    return slot_read(db, run->slot, run->source->plugin, slot, error);
}

static changelog_status begin_window(backlog *drain, wakeup *wake, changelog_error *error)
{
    capture *run = drain->run;
    uint64_t window = (uint64_t)run->window;
    uint64_t position = intake_position(&run->log);
    slot_state slot;

    CL_TRY(confirm(drain, &slot, error));
    if (position >= drain->goal) {
        drain->arrived = drain->begun;
        return CHANGELOG_END;
    }

    uint64_t target = CL_MIN(drain->goal, slot.wal_end);
    uint64_t left = target > position ? target - position : 0;
    /* A stream would first read all this again, so a known end is reached through SQL. */
    bool finishing = drain->begun && drain->goal != NO_GOAL;
    if (position > slot.restart + MOST_WINDOWS_REREAD * window || streams_faster(&drain->windows) ||
        (left <= window / SMALLEST_PART_OF_WINDOW && !finishing))
        return CHANGELOG_END;
    if (!drain->begun) {
        if (!run->once)
            notice_info("catching up with %s of WAL", size_text((int64_t)left).text);
        drain->begun = true;
        return CHANGELOG_OK;
    }
    if (left == 0)
        return wake_after(wake, FLUSH_POLL_MS);
    return window_open(&drain->windows, &slot, next_window(drain, left), error);
}

static changelog_status step(void *self, wakeup *wake, changelog_error *error)
{
    backlog *drain = self;

    return window_is_open(&drain->windows) ? window_read(&drain->windows, wake, error)
                                           : begin_window(drain, wake, error);
}

static void backlog_free(backlog *drain)
{
    window_reader_free(&drain->windows);
}

changelog_status backlog_drain(capture *run, session *control, const server_identity *server,
                               bool *arrived, changelog_error *error)
{
    CL_AUTO(plugin_options) options = capture_state_options(&run->log.state);
    CL_AUTO(backlog)
    drain = {run, window_reader_new(run, control, server, &options),
             .goal = run->once ? run->goal : NO_GOAL};
    changelog_status status = CHANGELOG_OK;

    if (run->window > 0 && !server->standby &&
        advances_safely(PQserverVersion(control->connection)))
        status = loop_run(&(activity){step, &drain}, 1, error);
    intake_reconnect(&run->log);
    *arrived = drain.arrived;
    if (status == CHANGELOG_OK || status == CL_ERROR_BUSY || !window_was_refused(&drain.windows))
        return status;
    /* Streaming needs no temporary file, and delivers all that precedes a plugin's error. */
    notice_warning("could not catch up through SQL, so streaming instead: %s", error->message);
    window_abandon(&drain.windows);
    run->window = 0;
    return CHANGELOG_OK;
}
