#include "capture/slot.h"

#include "capture/notes.h"
#include "report.h"
#include "server/query.h"
#include "server/snapshot.h"

enum { LONGEST_NAME = 63 };
enum { CONFIRMED, USABLE, TWO_PHASE, INVALIDATED, USER_PID };

bool slot_name_is_valid(const char *name)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");

    return size > 0 && size <= LONGEST_NAME && name[size] == '\0';
}

/* The columns that tell of invalidation differ between versions, hence the JSON. */
static PGresult *look_up(capture *run, PGconn *connection)
{
    return server_query(connection, &run->failure,
                        "SELECT confirmed_flush_lsn, "
                        "plugin = 'pg_changelog' AND database = current_database(), two_phase, "
                        "wal_status = 'lost' OR to_jsonb(s) ->> 'conflicting' = 'true' "
                        "OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL, active_pid "
                        "FROM pg_replication_slots AS s WHERE slot_name = '%s'",
                        run->slot);
}

static slot_state state_of(const PGresult *found)
{
    if (PQntuples(found) == 0)
        return (slot_state){0};
    return (slot_state){true, result_flag(found, 0, INVALIDATED), result_lsn(found, 0, CONFIRMED)};
}

static bool check_usable(capture *run, const PGresult *found)
{
    problem *failure = &run->failure;

    if (!result_flag(found, 0, USABLE) || result_flag(found, 0, TWO_PHASE)) {
        problem_set(failure, "slot \"%s\" exists, but %s", run->slot,
                    result_flag(found, 0, USABLE) ? "is two-phase, and a log holds only commits"
                                                  : "is not a pg_changelog slot of this database");
        return problem_hint(failure, "Give --slot another name, and capture will create it.");
    }
    if (PQgetisnull(found, 0, USER_PID))
        return true;
    problem_set(failure, "slot \"%s\" is in use by the server process %s", run->slot,
                PQgetvalue(found, 0, USER_PID));
    /* The server takes a moment to notice that this log's previous connection has gone. */
    failure->transient = note(run, NOTE_SLOT) != NULL;
    strcpy(failure->sqlstate, SLOT_IN_USE);
    return problem_hint(failure, "Each log needs a slot of its own. Stop the slot's other "
                                 "consumer, or give --slot another name.");
}

bool slot_inspect(capture *run, PGconn *connection, slot_state *slot)
{
    PGresult *found = look_up(run, connection);

    if (found == NULL)
        return false;
    *slot = state_of(found);

    bool usable = !slot->exists || check_usable(run, found);
    PQclear(found);
    return usable;
}

bool slot_check_continues(capture *run, const slot_state *slot)
{
    uint64_t position = resume_position(run);

    if (slot->invalidated)
        problem_set(&run->failure,
                    "the server has invalidated slot \"%s\", so its changes after " LSN_FORMAT
                    " are lost",
                    run->slot, LSN_PARTS(position ? position : slot->confirmed));
    else if (position == 0 || (slot->exists && slot->confirmed <= position))
        return true;
    else if (!slot->exists)
        problem_set(&run->failure,
                    "slot \"%s\" does not exist, so the changes after " LSN_FORMAT " are lost",
                    run->slot, LSN_PARTS(position));
    else
        problem_set(&run->failure,
                    "slot \"%s\" has moved to " LSN_FORMAT
                    ", past the end of the log at " LSN_FORMAT ", so the changes between are lost",
                    run->slot, LSN_PARTS(slot->confirmed), LSN_PARTS(position));
    return problem_hint(&run->failure,
                        "Run capture once with --accept-gap to reload every table into this log "
                        "and go on from there. Consumers then have the right rows, but not the "
                        "history in the gap.");
}

bool slot_check_unmoved(capture *run, PGconn *connection)
{
    PGresult *found = look_up(run, connection);

    if (found == NULL)
        return false;

    slot_state slot = state_of(found);
    PQclear(found);
    return slot_check_continues(run, &slot);
}

bool slot_try_options(capture *run, PGconn *connection)
{
    cl_buffer argument = {0};

    plugin_options_as_argument(&run->options, &argument);
    bool accepted =
        server_run(connection, &run->failure,
                   "SELECT FROM pg_logical_slot_peek_binary_changes('%s', '0/1', 1, %s)", run->slot,
                   text_string(&argument));
    cl_buffer_free(&argument);
    return accepted;
}

bool slot_create(capture *run, PGconn *connection, uint64_t *lsn)
{
    notice_info("creating slot \"%s\", which waits for running transactions to end", run->slot);
    if (!snapshot_begin(connection, run->slot, lsn, &run->failure)) {
        if (run->failure.error.hint[0] == '\0')
            problem_hint(&run->failure, "\"changelog doctor\" checks the server's settings.");
        return false;
    }
    run->created_slot = true;
    return note_format(run, NOTE_SLOT_START, LSN_FORMAT, LSN_PARTS(*lsn)) && log_sync(run, 0);
}

bool slot_drop(capture *run, PGconn *connection)
{
    return server_run(connection, &run->failure, "DROP_REPLICATION_SLOT \"%s\"", run->slot);
}
