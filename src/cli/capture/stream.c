#include "capture/stream.h"

#include "capture/acknowledger.h"
#include "capture/notes.h"
#include "capture/protocol.h"
#include "capture/reload.h"
#include "capture/slot.h"
#include "common/program/wait.h"
#include "report.h"
#include "server/liveness.h"
#include "server/query.h"

enum {
    SYNC_PAUSE_MS = 20, /* the least time between syncs, in which commits gather */
    CHORES_MS = 1000,
    LONGEST_POLL_MS = 20
};

struct stream {
    capture *run;
    PGconn *connection;
    PGconn *watch; /* only on a standby, whose timeline can change under the stream */
    uint64_t reload_lsn;
    uint64_t reached; /* all up to here is appended */
    uint64_t present; /* reaching it is to have caught up; 0 once that has happened */
    bool reply_due;
    bool at_reload;
    bool requested;
    int64_t next_sync_ms;
    int64_t next_chores_ms;
    stream_judge *admits; /* NULL to take every frame */
    void *context;
};

static bool note_timeline(stream *flow)
{
    source now;

    return flow->watch == NULL || (source_identify(flow->watch, &now, &flow->run->failure) &&
                                   note_format(flow->run, NOTE_TIMELINE, "%u", now.timeline));
}

/* A position without a frame counts too: a synchronous commit that is filtered out waits for it. */
static bool has_unsynced(const stream *flow)
{
    return flow->reached > changelog_writer_durable(flow->run->writer);
}

static bool make_durable(stream *flow)
{
    int64_t began = clock_ms();

    if (!has_unsynced(flow))
        return true;
    if (!note_timeline(flow) || !log_sync(flow->run, flow->reached))
        return false;

    /* A slow disk gets a longer pause, so that at most half of the time goes to syncs. */
    int64_t now = clock_ms();
    flow->next_sync_ms = now + (now - began > SYNC_PAUSE_MS ? now - began : SYNC_PAUSE_MS);
    /* A stream beside a copy says nothing about how the copy fares. */
    if (flow->admits == NULL)
        retry_progressed(&flow->run->tries);
    return true;
}

/* The only place that confirms, and it asks the log what is durable. */
static bool sync_and_confirm(stream *flow, bool ask_position)
{
    flow->reply_due = false;
    return make_durable(flow) && protocol_confirm(flow->connection, resume_position(flow->run),
                                                  ask_position, &flow->run->failure);
}

/* Only the frame that ends a transaction has a position, so the rest may be appended in vain. */
static bool take_message(stream *flow, const message *received)
{
    capture *run = flow->run;

    if (received->lsn >= flow->reload_lsn ||
        (received->frame != NULL && flow->admits != NULL &&
         !flow->admits(flow->context, received->frame, received->size))) {
        flow->at_reload = true;
        return true;
    }
    if (received->frame != NULL &&
        !problem_check(&run->failure, changelog_writer_append(run->writer, received->frame,
                                                              received->size, &run->failure.error)))
        return false;
    flow->reply_due |= received->wants_reply;
    if (received->lsn > flow->reached)
        flow->reached = received->lsn;
    return true;
}

static bool at_goal(const stream *flow)
{
    return flow->run->once && flow->reload_lsn == NO_RELOAD && flow->reached >= flow->run->goal;
}

static bool is_over(const stream *flow)
{
    return flow->at_reload || flow->requested || at_goal(flow) || stop_requested();
}

static bool take_messages(stream *flow)
{
    message received;
    bool taken = true;

    while (taken && !is_over(flow)) {
        if (!protocol_next(flow->connection, &received, &flow->run->failure))
            return false;
        if (received.memory == NULL)
            break;
        taken = take_message(flow, &received);
        PQfreemem(received.memory);
    }
    return taken;
}

/* An acknowledger is needed until the stream is within one round of chores of it. */
static void check_caught_up(stream *flow)
{
    capture *run = flow->run;
    uint64_t confirmed = acknowledger_position(run);

    if (flow->present == 0 || flow->reload_lsn != NO_RELOAD)
        return;
    if (flow->reached < flow->present) {
        flow->present = confirmed > flow->present ? confirmed : flow->present;
        return;
    }
    flow->present = 0;
    acknowledger_retire(run);
    retry_resumed(&run->tries);
}

/* Asking for the server's position moves the slot on even while nothing is sent. */
static bool do_chores(stream *flow)
{
    flow->next_chores_ms = clock_ms() + CHORES_MS;
    if (!sync_and_confirm(flow, true) || !log_trim(flow->run))
        return false;
    check_caught_up(flow);
    return flow->run->once || reload_is_requested(flow->run, &flow->requested);
}

static bool do_what_is_due(stream *flow)
{
    int64_t now = clock_ms();

    if (now >= flow->next_chores_ms)
        return do_chores(flow);
    if (flow->reply_due || (has_unsynced(flow) && now >= flow->next_sync_ms))
        return sync_and_confirm(flow, false);
    return true;
}

static bool receive(stream *flow)
{
    bool sync_is_next = has_unsynced(flow) && flow->next_sync_ms < flow->next_chores_ms;
    int64_t left = (sync_is_next ? flow->next_sync_ms : flow->next_chores_ms) - clock_ms();

    wait_for_input(PQsocket(flow->connection), left > 0 ? left : 0);
    return server_consume(flow->connection, &flow->run->failure);
}

static bool follow(stream *flow)
{
    while (take_messages(flow)) {
        if (is_over(flow))
            return true;
        /* Sending may read ahead, so look for whole messages again before waiting for more. */
        if (!do_what_is_due(flow) || !take_messages(flow) || (!is_over(flow) && !receive(flow)))
            return false;
    }
    return false;
}

static bool start(stream *flow, PGconn *control, const plugin_options *options)
{
    capture *run = flow->run;

    flow->connection = server_connect(&run->address, SERVER_REPLICATION, &run->failure);
    return flow->connection != NULL && source_check_again(run, flow->connection) &&
           protocol_start(flow->connection, run->slot, flow->reached, options, &run->failure) &&
           slot_check_unmoved(run, control);
}

/* The whole transactions that came before the server failed are kept, if the log can take them. */
static void salvage(stream *flow)
{
    problem cause = flow->run->failure;

    if (cause.error.code != CHANGELOG_OK)
        return;
    /* A standby's timeline is unknown now, so its transactions wait for the next checks. */
    if (flow->watch == NULL && !make_durable(flow))
        return;
    flow->run->failure = cause;
}

static bool finish(stream *flow, bool fine)
{
    fine = fine && sync_and_confirm(flow, false) && log_trim(flow->run);
    if (fine)
        protocol_stop(flow->connection);
    PQfinish(flow->connection);
    flow->connection = NULL;
    return fine;
}

stream_end stream_follow(capture *run, PGconn **control, const source *server, uint64_t reload_lsn)
{
    stream flow = {.run = run,
                   .reload_lsn = reload_lsn,
                   .reached = resume_position(run),
                   .present = server->flushed};
    plugin_options options = options_in_force(run);
    bool fine = start(&flow, *control, &options);

    plugin_options_free(&options);
    if (fine && !run->once)
        notice_info("following slot \"%s\" from " LSN_FORMAT, run->slot, LSN_PARTS(flow.reached));
    if (server->standby) {
        flow.watch = *control;
    } else {
        PQfinish(*control);
        *control = NULL;
    }
    if (fine && !follow(&flow)) {
        salvage(&flow);
        fine = false;
    }
    fine = finish(&flow, fine);
    return !fine            ? STREAM_FAILED
           : flow.at_reload ? STREAM_AT_RELOAD
           : at_goal(&flow) ? STREAM_AT_GOAL
                            : STREAM_PAUSED;
}

stream *stream_open(capture *run, PGconn *control, const plugin_options *options,
                    stream_judge *admits, void *context)
{
    stream *flow = allocated(malloc(sizeof(*flow)));

    *flow = (stream){.run = run,
                     .reload_lsn = NO_RELOAD,
                     .reached = resume_position(run),
                     .admits = admits,
                     .context = context};
    if (!start(flow, control, options))
        finish(flow, false);
    return flow;
}

void stream_poll(stream *flow)
{
    int64_t deadline = clock_ms() + LONGEST_POLL_MS;

    while (flow->connection != NULL) {
        bool fine = server_consume(flow->connection, &flow->run->failure) && take_messages(flow) &&
                    do_what_is_due(flow);

        if (!fine)
            salvage(flow);
        if (!fine || is_over(flow))
            finish(flow, fine);
        else if (clock_ms() >= deadline ||
                 poll(&(struct pollfd){PQsocket(flow->connection), POLLIN, 0}, 1, 0) <= 0)
            return;
    }
}

void stream_close(stream *flow)
{
    if (flow->connection != NULL)
        finish(flow, true);
    free(flow);
}
