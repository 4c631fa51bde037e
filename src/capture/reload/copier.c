#include "capture/reload/copier.h"

#include "capture/attach.h"
#include "capture/continuity.h"

/* A table that is truncated again and again would outdate every snapshot. */
enum { STRICT_SNAPSHOTS = 2 };

static changelog_status start_crew(copier *copy)
{
    copy->phase = COPYING;
    if (copy->work.table_count == 0)
        return CHANGELOG_END;
    copy->workers = crew_new(copy->run, &copy->work, &copy->snapshot);
    return CHANGELOG_OK;
}

static int jobs_for(const copier *copy)
{
    return copy->snapshot.accepts_truncated ? 1 : copy->run->jobs;
}

/* A slot's snapshot has its position already, and includes exactly what lies before that. */
static changelog_status share_snapshot(copier *copy, changelog_error *error)
{
    enum { NAME, CLOCK, XIDS, POSITION };
    shared_snapshot *snapshot = &copy->snapshot;
    session *db = copy->leader.db;
    AUTO_RESULT *exported = NULL;

    CL_TRY(server_query(db, &exported, error,
                        "SELECT pg_export_snapshot(), " CLOCK_SQL ", " SNAPSHOT_SQL ", %s",
                        snapshot->lsn ? "NULL" : "pg_current_wal_insert_lsn()"));
    TEXT_COPY(snapshot->name, PQgetvalue(exported, 0, NAME));
    snapshot->micros = result_number(exported, 0, CLOCK);
    if (snapshot->lsn == 0) {
        visibility_set_xids(&snapshot->view, PQgetvalue(exported, 0, XIDS));
        snapshot->lsn = result_position(db, exported, 0, POSITION);
    } else {
        snapshot->view.through = snapshot->lsn;
    }
    snapshot->options = &copy->options;
    snapshot->accepts_truncated = copy->run->outdated_copies >= STRICT_SNAPSHOTS;
    if (copy->leaves.count > 0) {
        copy->work = plan_of_leaves(&copy->leaves, jobs_for(copy));
        return start_crew(copy);
    }
    copy->phase = LISTING;
    return copy->run->source->describe(&copy->leader, error);
}

/* On a standby only a slot tells what a snapshot includes. */
static changelog_status ask_for_snapshot(copier *copy, changelog_error *error)
{
    capture *run = copy->run;
    channel *leader = &copy->leader;

    copy->options = capture_state_options(&run->log.state);
    copy->snapshot.view = ledger_visibility(&run->book);
    *leader = (channel){run->source, .options = &copy->options};
    if (run->log.state.slot_start != 0 && !copy->server->standby) {
        CL_TRY(channel_open(leader, &run->address, SERVER_SQL, error));
        CL_TRY(server_check_same(leader->db, copy->server, error));
        CL_TRY(run->source->prepare(leader, error));
        CL_TRY(server_begin(leader->db, READ_SNAPSHOT, error));
        return share_snapshot(copy, error);
    }
    CL_TRY(open_checked_channel(run, leader, error));
    CL_TRY(run->source->prepare(leader, error));
    if (run->log.state.slot_start == 0) {
        copy->slot = run->slot;
        capture_announce_slot(run);
    }
    copy->phase = CREATING_SLOT;
    return slot_send_create(leader->db, copy->slot, run->source->plugin, error);
}

static changelog_status await_slot(copier *copy, changelog_error *error)
{
    shared_snapshot *snapshot = &copy->snapshot;

    CL_TRY(slot_poll_created(copy->leader.db, copy->slot, &snapshot->lsn, error));
    if (copy->slot != NULL)
        CL_TRY(capture_adopt_slot(copy->run, snapshot->lsn, error));
    /* A standby that has restarted replays again what it had sent already. */
    if (snapshot->lsn <= snapshot->view.own_through)
        return cl_fail_transient(error, "the server has not yet replayed all that the log holds");
    return share_snapshot(copy, error);
}

static changelog_status make_plan(copier *copy, changelog_error *error)
{
    CL_AUTO(staging) staged = {0};

    CL_TRY(server_poll(copy->leader.db, &copy->listing, error));
    CL_TRY(staging_list(copy->run, &staged, error));
    copy->work = plan_make(copy->listing, &staged, copy->asked, jobs_for(copy));
    if (copy->asked != NULL && copy->work.table_count + staged.count == 0)
        return cl_refuse(error, "the table was dropped, or is no longer selected");
    return start_crew(copy);
}

changelog_status copier_step(void *self, wakeup *wake, changelog_error *error)
{
    copier *copy = self;
    changelog_status status;

    if (copy->phase == COPYING)
        return crew_step(copy->workers, wake, error);
    if (copy->phase == CONNECTING)
        status = ask_for_snapshot(copy, error);
    else if (copy->phase == CREATING_SLOT)
        status = await_slot(copy, error);
    else
        status = make_plan(copy, error);
    return status == CHANGELOG_AGAIN ? wake_on_input(wake, copy->leader.db) : status;
}

changelog_status copier_check_none_outdated(copier *copy, changelog_error *error)
{
    for (size_t i = 0; i < copy->work.table_count; i++) {
        if (copy->work.tables[i].outdated) {
            copy->run->outdated_copies++;
            return cl_fail_transient(error,
                                     "table %s was truncated, altered or dropped during its copy",
                                     copy->work.tables[i].name);
        }
    }
    copy->run->outdated_copies = 0;
    return CHANGELOG_OK;
}

void copier_disconnect(copier *copy)
{
    crew_free(copy->workers);
    copy->workers = NULL;
    channel_free(&copy->leader);
}

void copier_free(copier *copy)
{
    copier_disconnect(copy);
    plan_free(&copy->work);
    PQclear(copy->listing);
    plugin_options_free(&copy->options);
    chosen_leaves_free(&copy->leaves);
    visibility_free(&copy->snapshot.view);
    *copy = (copier){0};
}
