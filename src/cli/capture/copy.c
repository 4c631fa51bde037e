#include "capture/copy.h"

#include <stdlib.h>

#include "capture/notes.h"
#include "capture/slot.h"
#include "capture/source.h"
#include "capture/workers.h"
#include "server/query.h"

/* A table that is truncated again and again would outdate every snapshot. */
enum { STRICT_SNAPSHOTS = 2 };

/* The connection that takes the snapshot, and holds it for the workers. */
typedef struct leader {
    PGconn *connection;
    cl_buffer schema;
    plugin_options options;
} leader;

static bool leader_open(capture *run, leader *lead)
{
    lead->connection = server_connect(&run->address, SERVER_REPLICATION, &run->failure);
    return lead->connection != NULL &&
           snapshot_find_functions(lead->connection, &lead->schema, &run->failure);
}

static void leader_close(leader *lead)
{
    PQfinish(lead->connection);
    cl_buffer_free(&lead->schema);
    plugin_options_free(&lead->options);
}

bool copy_rehearse(capture *run)
{
    leader lead = {0};
    bool possible =
        leader_open(run, &lead) &&
        snapshot_rehearse(lead.connection, text_string(&lead.schema), &run->options, &run->failure);

    leader_close(&lead);
    return possible;
}

static bool take_snapshot(capture *run, leader *lead, uint64_t *lsn)
{
    uint64_t position = resume_position(run);

    if (note(run, NOTE_SLOT_START) == NULL
            ? !slot_create(run, lead->connection, lsn)
            : !snapshot_begin(lead->connection, NULL, lsn, &run->failure))
        return false;
    if (*lsn > position)
        return true;
    /* A standby that has restarted replays again what it had sent already. */
    problem_set(&run->failure, "the server has not yet replayed all that the log holds");
    run->failure.transient = true;
    return false;
}

static bool check_none_outdated(capture *run, const plan *work)
{
    for (size_t i = 0; i < work->table_count; i++) {
        if (work->tables[i].outdated) {
            problem_set(&run->failure, "table %s was truncated, altered or dropped during its copy",
                        work->tables[i].name);
            strcpy(run->failure.sqlstate, SNAPSHOT_OUTDATED);
            run->failure.transient = true;
            run->outdated_copies++;
            return false;
        }
    }
    run->outdated_copies = 0;
    return true;
}

static bool copy_listed(capture *run, const PGresult *listing, const request *wish,
                        const shared_snapshot *snapshot)
{
    staging staged;
    bool copied = staging_list(run, &staged);
    plan work = plan_make(listing, &staged, wish, snapshot->accepts_truncated ? 1 : run->jobs);

    if (copied && wish != NULL && work.table_count + staged.count == 0)
        copied = problem_set(&run->failure, "the table was dropped, or is no longer selected");
    copied = copied && (work.table_count == 0 || workers_copy(run, &work, snapshot)) &&
             check_none_outdated(run, &work);
    plan_free(&work);
    free(staged.copies);
    return copied;
}

static bool copy_at(capture *run, leader *lead, uint64_t lsn, const request *wish)
{
    bool lenient = run->outdated_copies >= STRICT_SNAPSHOTS;
    PGresult *listing = NULL;
    PGresult *exported = server_query(
        lead->connection, &run->failure,
        "SELECT pg_export_snapshot(), "
        "(extract(epoch FROM clock_timestamp() - '2000-01-01 00:00+00') * 1000000)::bigint");

    if (exported != NULL)
        listing = snapshot_list(lead->connection, text_string(&lead->schema), &lead->options,
                                &run->failure);

    bool copied = listing != NULL && copy_listed(run, listing, wish,
                                                 &(shared_snapshot){PQgetvalue(exported, 0, 0), lsn,
                                                                    result_number(exported, 0, 1),
                                                                    &lead->options, lenient});
    /* The log must reach the truncates that this copy has relied on. */
    if (copied && lenient)
        run->goal = 0;
    PQclear(listing);
    PQclear(exported);
    return copied;
}

bool copy_tables(capture *run, request *wish)
{
    leader lead = {.options = options_in_force(run)};
    uint64_t lsn = 0;

    if (wish != NULL)
        plugin_options_add_tables(&lead.options, text_string(&wish->added));

    bool copied = leader_open(run, &lead) && source_check_again(run, lead.connection) &&
                  take_snapshot(run, &lead, &lsn) && copy_at(run, &lead, lsn, wish);
    leader_close(&lead);
    return copied;
}
