#include "capture/follower.h"

#include "capture/continuity.h"
#include "capture/reload/acknowledger.h"
#include "capture/reload/reload.h"
#include "common/program/notice.h"
#include "common/program/units.h"
#include "common/program/wait.h"
#include "server/replication.h"

enum {
    SYNC_PAUSE_MS = 20, /* the least time between syncs, in which commits gather */
    CHORES_MS = 1000,
    MESSAGES_PER_STEP = 64
};

typedef struct follower {
    capture *run;
    channel stream;
    session *watch; /* only on a standby, whose timeline can change under the stream */
    uint64_t reload_lsn;
    uint64_t reached; /* all up to here is appended */
    uint64_t present; /* reaching it is to have caught up; 0 once that has happened */
    bool beside_work;
    bool reply_due;
    bool at_reload;
    bool requested;
    int64_t next_sync_ms;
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
    if (flow->watch != NULL) {
        CL_TRY(server_identify(flow->watch, &server, error));
        run->log.state.timeline = server.timeline;
    }
    CL_TRY(intake_sync(&run->log, flow->reached, error));

    /* A slow disk gets a longer pause, so that at most half of the time goes to syncs. */
    int64_t now = clock_ms();
    flow->next_sync_ms = now + CL_MAX(now - began, SYNC_PAUSE_MS);
    /* A stream beside other work says nothing about how that work fares. */
    if (!flow->beside_work)
        retry_progressed(&run->tries);
    return CHANGELOG_OK;
}

/* The only place that confirms in a stream. It asks the log what is durable. */
static changelog_status sync_and_confirm(follower *flow, bool ask_position, changelog_error *error)
{
    capture *run = flow->run;

    flow->reply_due = false;
    CL_TRY(make_durable(flow, error));
    return run->source->confirm(&flow->stream, intake_position(&run->log), ask_position, error);
}

/* Only the frame that ends a transaction has a position, so the rest may be appended in vain. */
static changelog_status take_message(follower *flow, changelog_error *error)
{
    source_message message;

    CL_TRY(flow->run->source->next(&flow->stream, &message, error));
    flow->at_reload = message.lsn >= flow->reload_lsn;
    if (flow->at_reload)
        return CHANGELOG_END;
    if (message.frame.size > 0)
        CL_TRY(intake_append(&flow->run->log, message.frame, error));
    flow->reply_due |= message.wants_reply;
    flow->reached = CL_MAX(flow->reached, message.lsn);
    return CHANGELOG_OK;
}

/* An acknowledger is needed until the stream is within one round of chores of it. */
static void check_caught_up(follower *flow)
{
    capture *run = flow->run;
    uint64_t confirmed = acknowledger_position(run);

    if (flow->present == 0 || flow->reload_lsn != NO_RELOAD)
        return;
    if (flow->reached < flow->present) {
        flow->present = CL_MAX(flow->present, confirmed);
        return;
    }
    flow->present = 0;
    acknowledger_retire(run);
    retry_resumed(&run->tries);
}

/* Asking for the server's position moves the slot on even while nothing is sent. */
static changelog_status do_chores(follower *flow, changelog_error *error)
{
    flow->next_chores_ms = clock_ms() + CHORES_MS;
    CL_TRY(sync_and_confirm(flow, true, error));
    CL_TRY(changelog_writer_trim(flow->run->log.writer, error));
    check_caught_up(flow);
    if (flow->run->once)
        return CHANGELOG_OK;
    return reload_is_requested(flow->run, &flow->requested, error);
}

static int64_t next_confirmation_ms(const follower *flow)
{
    if (flow->reply_due)
        return 0;
    return has_unsynced(flow) ? flow->next_sync_ms : flow->next_chores_ms;
}

static bool at_goal(const follower *flow)
{
    return flow->run->once && flow->reload_lsn == NO_RELOAD && flow->reached >= flow->run->goal;
}

/* Sending may read ahead, so messages are taken after it and before any wait. */
static changelog_status step(void *self, wakeup *wake, changelog_error *error)
{
    follower *flow = self;
    changelog_status status = CHANGELOG_OK;

    if (clock_ms() >= flow->next_chores_ms)
        CL_TRY(do_chores(flow, error));
    else if (clock_ms() >= next_confirmation_ms(flow))
        CL_TRY(sync_and_confirm(flow, false, error));
    for (int i = 0; i < MESSAGES_PER_STEP && status == CHANGELOG_OK; i++) {
        if (flow->requested || at_goal(flow))
            return CHANGELOG_END;
        status = take_message(flow, error);
    }
    if (status != CHANGELOG_AGAIN)
        return status;
    wake_after(wake, CL_MIN(next_confirmation_ms(flow), flow->next_chores_ms) - clock_ms());
    return wake_on_input(wake, flow->stream.db);
}

static changelog_status start(follower *flow, session *control, changelog_error *error)
{
    capture *run = flow->run;

    flow->reached = intake_position(&run->log);
    CL_TRY(open_checked_channel(run, &flow->stream, error));
    CL_TRY(run->source->follow(&flow->stream, run->slot, flow->reached, error));
    return check_slot_unmoved(run, control, error);
}

/* Ends a stream whose last step gave `status`, and keeps what can be kept. */
static changelog_status finish(follower *flow, changelog_status status, changelog_error *error)
{
    if (status >= CHANGELOG_OK || status == CL_ERROR_STOPPED) {
        CL_TRY(sync_and_confirm(flow, false, error));
        CL_TRY(changelog_writer_trim(flow->run->log.writer, error));
        replication_stop(flow->stream.db);
        return CHANGELOG_OK;
    }
    /*
     * The whole transactions that came before the server failed are good. A standby's timeline is
     * unknown now, so its transactions wait for the next connection's checks.
     */
    if (!cl_is_library_error(status) && flow->watch == NULL)
        CL_TRY(make_durable(flow, error));
    return status;
}

static void follower_free(follower *flow)
{
    channel_free(&flow->stream);
}

changelog_status follow_stream(capture *run, session **control, const server_identity *server,
                               uint64_t reload_lsn, arrival *arrived, changelog_error *error)
{
    CL_AUTO(plugin_options) options = capture_state_options(&run->log.state);
    CL_AUTO(follower)
    flow = {.run = run,
            .stream = {run->source, .options = &options},
            .reload_lsn = reload_lsn,
            .present = server->flushed};

    CL_TRY(start(&flow, *control, error));
    if (!run->once)
        notice_info("following slot \"%s\" from %s", run->slot, lsn_text(flow.reached).text);
    if (!server->standby)
        session_close(control);
    flow.watch = *control;
    CL_TRY(finish(&flow, loop_run(&(activity){step, &flow}, 1, error), error));
    if (flow.at_reload)
        *arrived = ARRIVED_AT_RELOAD;
    else
        *arrived = at_goal(&flow) ? ARRIVED_AT_GOAL : ARRIVED_NOWHERE;
    return CHANGELOG_OK;
}

/* When the stream ends or fails, this closes it and leaves the loop to the other work. */
static changelog_status step_beside(void *self, wakeup *wake, changelog_error *error)
{
    follower *flow = self;

    if (flow->stream.db == NULL)
        return CHANGELOG_AGAIN;

    changelog_status status = step(flow, wake, error);
    if (status == CHANGELOG_OK || status == CHANGELOG_AGAIN)
        return status;
    finish(flow, status, error);
    follower_free(flow);
    return CHANGELOG_OK;
}

changelog_status follow_stream_beside(capture *run, session *control, const plugin_options *options,
                                      activity work, changelog_error *error)
{
    CL_AUTO(follower)
    flow = {.run = run,
            .stream = {run->source, .options = options},
            .reload_lsn = NO_RELOAD,
            .beside_work = true};
    const activity both[] = {work, {step_beside, &flow}};
    changelog_error ignored;

    if (start(&flow, control, &ignored) != CHANGELOG_OK)
        follower_free(&flow);

    changelog_status status = loop_run(both, CL_LENGTH(both), error);
    if (flow.stream.db != NULL)
        finish(&flow, CHANGELOG_END, &ignored);
    return status;
}
