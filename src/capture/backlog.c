#include "capture/backlog.h"

#include "capture/continuity.h"
#include "capture/loop.h"
#include "common/program/notice.h"
#include "common/program/units.h"

enum {
    SMALLEST_PART_OF_WINDOW = 64,
    SMALLEST_PART_TO_SHARE = 16,
    /*
     * Each call reads again from the slot's restart_lsn, which trails by about a window, or by more
     * behind a long transaction. A limit on that keeps the total work linear.
     */
    MOST_WINDOWS_REREAD = 3,
    FLUSH_POLL_MS = 10,
    SAMPLE_SIZE = 2 << 20,
    SAMPLE_SLACK = 256 << 10
};

#define NO_GOAL UINT64_MAX

/*
 * The server sends nothing until it has decoded a whole window, and skips WAL several times faster
 * than it decodes it. So a second connection decodes the latter part of each window, from a
 * temporary copy of the slot.
 */
typedef struct second_part {
    channel from;
    uint64_t end; /* 0 unless it has been asked for, and is not yet read */
    bool has_failed;
} second_part;

typedef struct backlog {
    capture *run;
    const server_identity *server;
    channel from;
    second_part ahead;
    channel *reading;
    uint64_t goal;       /* or NO_GOAL */
    uint64_t window_end; /* of what is being read; 0 between windows */
    uint64_t wal_bytes;  /* asked for so far */
    uint64_t frame_bytes;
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

/* The only place that confirms a backlog. It asks the log what is durable. */
static changelog_status confirm(backlog *drain, changelog_error *error)
{
    return slot_advance(drain->from.db, drain->run->slot, intake_position(&drain->run->log), error);
}

/* How much of a window the first connection takes. The sooner it ends, the sooner capture begins.
 */
static uint64_t first_part(const backlog *drain, uint64_t size)
{
    const capture *run = drain->run;

    if (drain->ahead.has_failed || size <= (uint64_t)run->window / SMALLEST_PART_TO_SHARE)
        return size;
    if (run->source->is_stock)
        return size / 2;
    /* Beside our plugin's work, it counts that the second connection must skip the first part. */
    return run->log.rows != NULL ? size / 3 : size / 16 * 9;
}

static changelog_status ask_for_second_part(backlog *drain, uint64_t end, changelog_error *error)
{
    channel *from = &drain->ahead.from;
    char copy[SLOT_NAME_SIZE];

    CL_TRY(server_connect(&drain->run->address, SERVER_REPLICATION, &from->db, error));
    CL_TRY(server_check_same(from->db, drain->server, error));
    CL_TRY(slot_copy(from->db, drain->run->slot, "changelog_ahead", copy, error));
    CL_TRY(slot_advance(from->db, copy, drain->window_end, error));
    return from->source->peek(from, copy, end, error);
}

/* Without a free slot or connection, the first one does all the work. */
static changelog_status ask_for_window(backlog *drain, uint64_t position, uint64_t size,
                                       changelog_error *error)
{
    uint64_t first = first_part(drain, size);
    bool shares = first < size;

    drain->reading = &drain->from;
    drain->wal_bytes += size;
    drain->window_end = position + first;
    CL_TRY(drain->run->source->peek(&drain->from, drain->run->slot, drain->window_end, error));
    if (shares && ask_for_second_part(drain, position + size, error) == CHANGELOG_OK) {
        drain->ahead.end = position + size;
    } else if (shares) {
        drain->ahead.has_failed = true;
        channel_free(&drain->ahead.from);
    }
    return CHANGELOG_OK;
}

/*
 * SQL saves the server a system call for each WAL record, but takes the output through a temporary
 * file. Large values make few records and much output. A small first window tells which it is.
 */
static bool streams_faster(const backlog *drain)
{
    return drain->frame_bytes > drain->wal_bytes / 2 + SAMPLE_SLACK;
}

static uint64_t next_window(const backlog *drain, uint64_t left)
{
    uint64_t window = (uint64_t)drain->run->window;

    if (drain->wal_bytes == 0 && left > (uint64_t)SAMPLE_SIZE * SMALLEST_PART_TO_SHARE)
        window = CL_MIN(window, SAMPLE_SIZE);
    return CL_MIN(left, window);
}

static changelog_status begin_window(backlog *drain, wakeup *wake, changelog_error *error)
{
    capture *run = drain->run;
    uint64_t window = (uint64_t)run->window;
    uint64_t position = intake_position(&run->log);
    slot_state slot;

    if (position >= drain->goal) {
        drain->arrived = drain->begun;
        return CHANGELOG_END;
    }
    CL_TRY(slot_read(drain->from.db, run->slot, run->source->plugin, &slot, error));

    uint64_t target = CL_MIN(drain->goal, slot.wal_end);
    uint64_t left = target > position ? target - position : 0;
    /* A stream would first read all this again, so a known end is reached through SQL. */
    bool finishing = drain->begun && drain->goal != NO_GOAL;
    if (position > slot.restart + MOST_WINDOWS_REREAD * window || streams_faster(drain) ||
        (left <= window / SMALLEST_PART_OF_WINDOW && !finishing))
        return CHANGELOG_END;
    if (!drain->begun && !run->once)
        notice_info("catching up with %s of WAL", size_text((int64_t)left).text);
    drain->begun = true;
    if (left == 0)
        return wake_after(wake, FLUSH_POLL_MS);
    if (slot.confirmed < position)
        CL_TRY(confirm(drain, error));
    return ask_for_window(drain, position, next_window(drain, left), error);
}

/* Between calls the slot is free, so only a check afterwards shows that nobody else took a part. */
static changelog_status end_window(backlog *drain, changelog_error *error)
{
    capture *run = drain->run;

    CL_TRY(check_slot_unmoved(run, drain->from.db, error));
    CL_TRY(intake_sync(&run->log, drain->window_end, error));
    drain->window_end = drain->ahead.end;
    drain->ahead.end = 0;
    drain->reading = &drain->ahead.from;
    if (drain->window_end != 0)
        return CHANGELOG_OK;
    channel_free(&drain->ahead.from);
    CL_TRY(capture_trim(run, false, error));
    CL_TRY(confirm(drain, error));
    retry_progressed(&run->tries);
    return CHANGELOG_OK;
}

static changelog_status step(void *self, wakeup *wake, changelog_error *error)
{
    backlog *drain = self;
    source_message message;

    if (drain->window_end == 0)
        return begin_window(drain, wake, error);

    changelog_status status = channel_next(drain->reading, &message, error);
    if (status == CHANGELOG_OK && message.frame.size > 0) {
        drain->frame_bytes += message.frame.size;
        return intake_append(&drain->run->log, message.frame, error);
    }
    if (status == CHANGELOG_AGAIN)
        return wake_on_input(wake, drain->reading->db);
    return status == CHANGELOG_END ? end_window(drain, error) : status;
}

static void backlog_free(backlog *drain)
{
    channel_release(&drain->from);
    channel_free(&drain->ahead.from);
}

changelog_status backlog_drain(capture *run, session *control, const server_identity *server,
                               bool *arrived, changelog_error *error)
{
    CL_AUTO(plugin_options) options = capture_state_options(&run->log.state);
    channel unconnected = {run->source, .options = &options, .address = &run->address,
                           .book = &run->book};
    CL_AUTO(backlog)
    drain = {
        run, server, unconnected, {.from = unconnected}, .goal = run->once ? run->goal : NO_GOAL};
    changelog_status status = CHANGELOG_OK;

    drain.from.db = control;
    if (run->window > 0 && !server->standby &&
        advances_safely(PQserverVersion(control->connection)))
        status = loop_run(&(activity){step, &drain}, 1, error);
    intake_reconnect(&run->log);
    *arrived = drain.arrived;

    const session *second = drain.ahead.from.db;
    bool was_refused = control->sqlstate[0] != '\0' || (second && second->sqlstate[0] != '\0');
    if (status == CHANGELOG_OK || status == CL_ERROR_BUSY || !was_refused)
        return status;
    /* Streaming needs no temporary file, and delivers all that precedes a plugin's error. */
    notice_warning("could not catch up through SQL, so streaming instead: %s", error->message);
    run->window = 0;
    return CHANGELOG_OK;
}
