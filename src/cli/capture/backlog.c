#include "capture/backlog.h"

#include "capture/notes.h"
#include "capture/slot.h"
#include "common/program/units.h"
#include "common/program/wait.h"
#include "report.h"
#include "server/query.h"

enum {
    SMALLEST_PART_OF_WINDOW = 64,
    /*
     * Each call reads again from the slot's restart_lsn, which trails by about a window, or by more
     * behind a long transaction. A limit on that keeps the total work linear.
     */
    MOST_WINDOWS_REREAD = 3,
    FLUSH_POLL_MS = 10
};

/* Of COPY's binary format: the start of the data, and of a row with one field. */
enum { COPY_HEADER_SIZE = 19, ROW_HEADER_SIZE = 6 };

typedef struct positions {
    uint64_t restart;
    uint64_t confirmed;
    uint64_t flushed;
} positions;

/* In earlier releases, advancing a slot could let VACUUM remove catalog rows that it still needs.
 */
static bool advances_safely(int version)
{
    static const int fixed_in[] = {140018, 150013, 160009, 170005};

    for (size_t i = 0; i < CL_LENGTH(fixed_in); i++)
        if (version / 10000 == fixed_in[i] / 10000)
            return version >= fixed_in[i];
    return true;
}

static bool look(capture *run, PGconn *connection, positions *now)
{
    PGresult *found =
        server_query(connection, &run->failure,
                     "SELECT restart_lsn, confirmed_flush_lsn, pg_current_wal_flush_lsn() "
                     "FROM pg_replication_slots WHERE slot_name = '%s'",
                     run->slot);

    if (found == NULL)
        return false;
    *now = (positions){0};
    if (PQntuples(found) > 0)
        *now =
            (positions){result_lsn(found, 0, 0), result_lsn(found, 0, 1), result_lsn(found, 0, 2)};
    PQclear(found);
    return true;
}

/* The only place in this gear that confirms, and it asks the log what is durable. */
static bool confirm(capture *run, PGconn *connection)
{
    return server_run(connection, &run->failure,
                      "SELECT FROM pg_replication_slot_advance('%s', '" LSN_FORMAT "')", run->slot,
                      LSN_PARTS(resume_position(run)));
}

static bool append_row(capture *run, const char *row, size_t size, size_t skipped)
{
    /* The last message is only the end marker. */
    return size <= skipped ||
           problem_check(&run->failure,
                         changelog_writer_append(run->writer, row + skipped, size - skipped,
                                                 &run->failure.error));
}

static bool append_rows(capture *run, PGconn *connection)
{
    size_t skipped = COPY_HEADER_SIZE + ROW_HEADER_SIZE;
    char *row;
    int size;

    while ((size = PQgetCopyData(connection, &row, true)) >= 0) {
        bool fine = size > 0 ? append_row(run, row, (size_t)size, skipped)
                             : server_receive(connection, &run->failure);

        PQfreemem(row);
        if (!fine)
            return false;
        skipped = size > 0 ? ROW_HEADER_SIZE : skipped;
    }
    return size == -1 ? server_finish(connection, &run->failure)
                      : problem_from_server(&run->failure, connection, NULL);
}

/* Appends the transactions whose commit record begins before `end`. */
static bool read_window(capture *run, PGconn *connection, uint64_t end)
{
    plugin_options options = options_in_force(run);
    cl_buffer argument = {0};

    plugin_options_as_argument(&options, &argument);
    bool read =
        server_run(connection, &run->failure,
                   "COPY (SELECT data FROM pg_logical_slot_peek_binary_changes('%s', '" LSN_FORMAT
                   "', NULL, %s)) TO STDOUT (FORMAT binary)",
                   run->slot, LSN_PARTS(end), text_string(&argument)) &&
        append_rows(run, connection);
    cl_buffer_free(&argument);
    plugin_options_free(&options);
    return read;
}

/* Between calls the slot is free, so only a check afterwards shows that nobody else took a part. */
static bool take_window(capture *run, PGconn *connection, const positions *now, uint64_t end,
                        uint64_t reload_lsn)
{
    bool taken = (now->confirmed >= resume_position(run) || confirm(run, connection)) &&
                 read_window(run, connection, end) && slot_check_unmoved(run, connection) &&
                 log_sync(run, end == reload_lsn ? end - 1 : end) && log_trim(run) &&
                 confirm(run, connection);

    if (taken)
        retry_progressed(&run->tries);
    return taken;
}

/* Streaming needs no temporary file, and delivers all that precedes an error of the plugin's. */
static stream_end fall_back(capture *run, PGconn *connection)
{
    if (run->failure.sqlstate[0] == '\0' || PQstatus(connection) != CONNECTION_OK ||
        problem_is(&run->failure, SLOT_IN_USE))
        return STREAM_FAILED;
    notice_warning("could not catch up through SQL, so streaming instead: %s",
                   run->failure.error.message);
    run->failure = (problem){0};
    run->window = 0;
    return STREAM_PAUSED;
}

static uint64_t lower(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

stream_end backlog_drain(capture *run, PGconn *connection, const source *server,
                         uint64_t reload_lsn)
{
    uint64_t window = (uint64_t)run->window;
    uint64_t goal = reload_lsn == NO_RELOAD && run->once ? run->goal : reload_lsn;
    bool begun = false;
    positions now;

    if (window == 0 || server->standby || !advances_safely(PQserverVersion(connection)))
        return STREAM_PAUSED;
    while (resume_position(run) < goal) {
        uint64_t position = resume_position(run);

        if (!look(run, connection, &now))
            return STREAM_FAILED;

        uint64_t target = lower(goal, now.flushed);
        uint64_t left = target > position ? target - position : 0;
        /* A stream would first read all this again, so a known end is reached in this gear. */
        bool finishing = begun && goal != NO_RELOAD;
        if (position > now.restart + MOST_WINDOWS_REREAD * window ||
            (left <= window / SMALLEST_PART_OF_WINDOW && !finishing))
            return STREAM_PAUSED;
        if (!begun && !run->once)
            notice_info("catching up with %s of WAL", size_text((int64_t)left).text);
        begun = true;

        uint64_t end = position + lower(left, window);
        if (left == 0)
            wait_for(NULL, 0, FLUSH_POLL_MS);
        else if (!take_window(run, connection, &now, end, reload_lsn))
            return fall_back(run, connection);
        if (end == reload_lsn)
            return STREAM_AT_RELOAD;
    }
    return begun ? STREAM_AT_GOAL : STREAM_PAUSED;
}
