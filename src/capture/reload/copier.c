#include "capture/reload/copier.h"

#include "capture/attach.h"
#include "capture/continuity.h"
#include "capture/follower.h"
#include "capture/reload/workers.h"
#include "capture/stages/barrier.h"

/* A table that is truncated again and again would outdate every snapshot. */
enum { STRICT_SNAPSHOTS = 2 };

typedef struct copier {
    capture *run;
    const request *asked;
    enum { CONNECTING, CREATING_SLOT, LISTING, COPYING } phase;
    plugin_options options;
    channel leader;        /* takes the snapshot, and holds it for the workers */
    const char *slot;      /* to create; NULL for a temporary one */
    uint64_t log_position; /* before the snapshot */
    shared_snapshot snapshot;
    PGresult *listing;
    plan work;
    crew *workers;
} copier;

static changelog_status ask_for_snapshot(copier *copy, changelog_error *error)
{
    capture *run = copy->run;

    copy->leader = (channel){run->source, .options = &copy->options};
    CL_TRY(open_checked_channel(run, &copy->leader, error));
    CL_TRY(run->source->prepare(&copy->leader, error));
    copy->log_position = intake_position(&run->log);
    if (run->log.state.slot_start == 0) {
        copy->slot = run->slot;
        capture_announce_slot(run);
    }
    copy->phase = CREATING_SLOT;
    return slot_send_create(copy->leader.db, copy->slot, run->source->plugin, error);
}

static changelog_status take_snapshot(copier *copy, changelog_error *error)
{
    shared_snapshot *snapshot = &copy->snapshot;
    AUTO_RESULT *exported = NULL;

    CL_TRY(slot_poll_created(copy->leader.db, copy->slot, &snapshot->lsn, error));
    if (copy->slot != NULL)
        CL_TRY(capture_adopt_slot(copy->run, snapshot->lsn, error));
    /* A standby that has restarted replays again what it had sent already. */
    if (snapshot->lsn <= copy->log_position)
        return cl_fail_transient(error, "the server has not yet replayed all that the log holds");
    CL_TRY(
        server_query(copy->leader.db, &exported, error, "SELECT pg_export_snapshot(), " CLOCK_SQL));
    TEXT_COPY(snapshot->name, PQgetvalue(exported, 0, 0));
    snapshot->micros = result_number(exported, 0, 1);
    snapshot->options = &copy->options;
    snapshot->accepts_truncated = copy->run->outdated_copies >= STRICT_SNAPSHOTS;
    copy->phase = LISTING;
    return copy->run->source->describe(&copy->leader, error);
}

static changelog_status make_plan(copier *copy, changelog_error *error)
{
    CL_AUTO(staging) staged = {0};
    int jobs = copy->snapshot.accepts_truncated ? 1 : copy->run->jobs;

    CL_TRY(server_poll(copy->leader.db, &copy->listing, error));
    CL_TRY(staging_list(copy->run, &staged, error));
    copy->work = plan_make(copy->listing, &staged, copy->asked, jobs);
    if (copy->asked != NULL && copy->work.table_count + staged.count == 0)
        return cl_refuse(error, "the table was dropped, or is no longer selected");
    if (copy->work.table_count == 0)
        return CHANGELOG_END;
    copy->workers = crew_new(copy->run, &copy->work, &copy->snapshot);
    copy->phase = COPYING;
    return CHANGELOG_OK;
}

static changelog_status step(void *self, wakeup *wake, changelog_error *error)
{
    copier *copy = self;
    changelog_status status;

    if (copy->phase == COPYING)
        return crew_step(copy->workers, wake, error);
    if (copy->phase == CONNECTING)
        status = ask_for_snapshot(copy, error);
    else if (copy->phase == CREATING_SLOT)
        status = take_snapshot(copy, error);
    else
        status = make_plan(copy, error);
    return status == CHANGELOG_AGAIN ? wake_on_input(wake, copy->leader.db) : status;
}

static changelog_status check_none_outdated(copier *copy, changelog_error *error)
{
    capture *run = copy->run;

    for (size_t i = 0; i < copy->work.table_count; i++) {
        if (copy->work.tables[i].outdated) {
            run->outdated_copies++;
            return cl_fail_transient(error,
                                     "table %s was truncated, altered or dropped during its copy",
                                     copy->work.tables[i].name);
        }
    }
    run->outdated_copies = 0;
    /* The log must reach the truncates that this copy has relied on. */
    if (copy->snapshot.accepts_truncated)
        run->goal = 0;
    return CHANGELOG_OK;
}

static copier copier_for(capture *run, request *asked)
{
    copier copy = {run, asked, .options = capture_state_options(&run->log.state)};

    if (asked != NULL)
        plugin_options_add_tables(&copy.options, text_string(&asked->added));
    return copy;
}

static void copier_free(copier *copy)
{
    crew_free(copy->workers);
    plan_free(&copy->work);
    PQclear(copy->listing);
    channel_free(&copy->leader);
    plugin_options_free(&copy->options);
}

changelog_status copy_tables(capture *run, request *asked, changelog_error *error)
{
    CL_AUTO(copier) copy = copier_for(run, asked);

    CL_TRY(loop_run(&(activity){step, &copy}, 1, error));
    return check_none_outdated(&copy, error);
}

changelog_status copy_while_following(capture *run, session *control, request *asked,
                                      changelog_error *error)
{
    CL_AUTO(copier) copy = copier_for(run, asked);
    CL_AUTO(barrier) guard = {0};

    CL_TRY(barrier_open(&guard, control, asked, error));
    intake_push_stage(&run->log, &guard.stage);

    changelog_status status =
        follow_stream_beside(run, control, &copy.options, (activity){step, &copy}, error);
    intake_pop_stage(&run->log);
    CL_TRY(status);
    CL_TRY(check_none_outdated(&copy, error));
    CL_TRY(intake_sync(&run->log, 0, error));
    CL_TRY(barrier_check_tables(&guard, control, asked, error));
    return staging_postpone(run, error);
}
