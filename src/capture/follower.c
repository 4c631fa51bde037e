#include "capture/follower.h"

#include "capture/continuity.h"
#include "common/program/notice.h"
#include "common/program/units.h"
#include "common/program/wait.h"
#include "server/replication.h"

/*
 * A transaction is synced at once, unless the stream is busy. Then commits gather for a moment,
 * which saves the server and the disk a sync for each. A position without a transaction waits as
 * long.
 */
enum {
    SYNC_PAUSE_MS = 20,
    BUSY_COMMITS = 150, /* within BUSY_SPAN_MS, which keeps it busy for the next span too */
    BUSY_SPAN_MS = 100,
    CHORES_MS = 1000,
    MESSAGES_PER_STEP = 64
};

typedef struct follower {
    capture *run;
    channel stream;
    const keeper *tables;
    session *
        *control;     /* stays open only on a standby, whose timeline can change under the stream */
    uint64_t reached; /* all up to here is appended */
    uint64_t present; /* reaching it is to have caught up; 0 once that has happened */
    bool on_demand;   /* start the stream only if the goal moves on */
    bool reply_due;
    bool has_commit;      /* that is not synced */
    int64_t rested_ms;    /* when the last sync has been over for as long as it took */
    int64_t next_sync_ms; /* after a pause */
    int64_t span_end_ms;
    int span_commits;
    int64_t busy_until_ms;
    int64_t next_chores_ms;
} follower;

/* A position without a frame counts too: a synchronous commit that is filtered out waits for it. */
static bool has_unsynced(const follower *flow)
{
    return flow->reached > changelog_writer_durable(flow->run->log.writer);
}

static changelog_status make_durable(follower *flow, changelog_error *error)
{
    capture *run = flow->run;
    int64_t began = clock_ms();
    server_identity server;

    if (!has_unsynced(flow))
        return CHANGELOG_OK;
    if (*flow->control != NULL) {
        CL_TRY(server_identify(*flow->control, &server, error));
        run->log.state.timeline = server.timeline;
    }
    CL_TRY(intake_sync(&run->log, flow->reached, error));

    /* A slow disk gets a longer pause, so that at most half of the time goes to syncs. */
    int64_t now = clock_ms();
    flow->rested_ms = now + CL_MAX(now - began - 1, 0);
    flow->next_sync_ms = CL_MAX(flow->rested_ms, now + SYNC_PAUSE_MS);
    flow->has_commit = false;
    /* The stream says nothing about how a reload fares. */
    if (run->log.state.reload == RELOAD_NONE)
        retry_progressed(&run->tries);
    return CHANGELOG_OK;
}

/* The only place that confirms in a stream. It asks the log what is durable. */
static changelog_status sync_and_confirm(follower *flow, bool ask_position, changelog_error *error)
{
    capture *run = flow->run;

    flow->reply_due = false;
    CL_TRY(make_durable(flow, error));
    return replication_confirm(flow->stream.db, intake_position(&run->log), ask_position, error);
}

static void count_commit(follower *flow)
{
    int64_t now = clock_ms();

    flow->has_commit = true;
    if (now >= flow->span_end_ms) {
        flow->span_end_ms = now + BUSY_SPAN_MS;
        flow->span_commits = 0;
    }
    if (++flow->span_commits >= BUSY_COMMITS)
        flow->busy_until_ms = flow->span_end_ms + BUSY_SPAN_MS;
}

static changelog_status take_message(follower *flow, changelog_error *error)
{
    source_message message;

    CL_TRY(channel_next(&flow->stream, &message, error));
    if (message.frame.size > 0)
        CL_TRY(intake_append(&flow->run->log, message.frame, error));
    if (message.frame.size > 0 && cl_envelope_kind(message.frame) == CL_FRAME_COMMIT)
        count_commit(flow);
    flow->reply_due |= message.wants_reply;
    flow->reached = CL_MAX(flow->reached, message.lsn);
    return CHANGELOG_OK;
}

/* Asking for the server's position moves the slot on even while nothing is sent. */
static changelog_status do_chores(follower *flow, changelog_error *error)
{
    flow->next_chores_ms = clock_ms() + CHORES_MS;
    CL_TRY(sync_and_confirm(flow, true, error));
    if (flow->present != 0 && flow->reached >= flow->present) {
        flow->present = 0;
        retry_resumed(&flow->run->tries);
    }
    return capture_trim(flow->run, false, error);
}

static int64_t next_confirmation_ms(const follower *flow)
{
    if (flow->reply_due)
        return 0;
    return has_unsynced(flow) ? flow->next_sync_ms : flow->next_chores_ms;
}

/* With nothing more to read, there is no reason to wait. */
static int64_t next_idle_confirmation_ms(const follower *flow)
{
    int64_t usual = next_confirmation_ms(flow);

    if (!flow->has_commit || !has_unsynced(flow) || flow->run->once)
        return usual;
    return CL_MIN(usual, CL_MAX(flow->rested_ms, flow->busy_until_ms));
}

static changelog_status start(follower *flow, changelog_error *error)
{
    capture *run = flow->run;

    CL_TRY(open_checked_channel(run, &flow->stream, error));
    CL_TRY(run->source->follow(&flow->stream, run->slot, flow->reached, error));
    CL_TRY(check_slot_unmoved(run, *flow->control, error));
    if (!run->once)
        notice_info("following slot \"%s\" from %s", run->slot, lsn_text(flow->reached).text);
    if (!flow->tables->server->standby)
        session_close(flow->control);
    return CHANGELOG_OK;
}

/* Sending may read ahead, so messages are taken after it and before any wait. */
static changelog_status step(void *self, wakeup *wake, changelog_error *error)
{
    follower *flow = self;
    changelog_status status = CHANGELOG_OK;

    if (flow->stream.db == NULL)
        return flow->on_demand && flow->reached >= flow->run->goal ? CHANGELOG_AGAIN
                                                                   : start(flow, error);
    if (clock_ms() >= flow->next_chores_ms)
        CL_TRY(do_chores(flow, error));
    else if (clock_ms() >= next_confirmation_ms(flow))
        CL_TRY(sync_and_confirm(flow, false, error));
    for (int i = 0; i < MESSAGES_PER_STEP && status == CHANGELOG_OK; i++) {
        status = take_message(flow, error);
        if (keeper_has_turn(flow->tables))
            break;
    }
    if (status != CHANGELOG_AGAIN)
        return status;

    int64_t due = next_idle_confirmation_ms(flow), now = clock_ms();
    if (now >= due)
        return sync_and_confirm(flow, false, error);
    if (intake_pack(&flow->run->log))
        return CHANGELOG_OK;
    wake_after(wake, CL_MIN(due, flow->next_chores_ms) - now);
    return wake_on_input(wake, flow->stream.db);
}

/* Ends a stream whose last step gave `status`, and keeps what can be kept. */
static changelog_status finish(follower *flow, changelog_status status, changelog_error *error)
{
    if (status >= CHANGELOG_OK || status == CL_ERROR_STOPPED) {
        if (flow->stream.db == NULL || !flow->stream.db->streaming)
            return CHANGELOG_OK;
        CL_TRY(sync_and_confirm(flow, false, error));
        replication_stop(flow->stream.db);
        return CHANGELOG_OK;
    }
    /*
     * The whole transactions that came before the server failed are good. A standby's timeline is
     * unknown now, so its transactions wait for the next connection's checks.
     */
    if (!cl_is_library_error(status) && *flow->control == NULL)
        CL_TRY(make_durable(flow, error));
    return status;
}

static void follower_free(follower *flow)
{
    channel_free(&flow->stream);
}

changelog_status follow_stream(capture *run, session **control, keeper *tables, bool on_demand,
                               changelog_error *error)
{
    CL_AUTO(plugin_options) options = capture_state_options(&run->log.state);
    CL_AUTO(follower)
    flow = {.run = run,
            .stream = {run->source, .options = &options, .book = &run->book},
            .tables = tables,
            .control = control,
            .reached = intake_position(&run->log),
            .present = tables->server->flushed,
            .on_demand = on_demand};
    const activity both[] = {{step, &flow}, {keeper_step, tables}};

    return finish(&flow, loop_run(both, CL_LENGTH(both), error), error);
}
