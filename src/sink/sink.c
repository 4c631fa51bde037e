#include "sink/sink.h"

#include "common/program/notice.h"
#include "common/program/units.h"
#include "common/program/wait.h"
#include "state/description.h"

enum {
    IDLE_MS = 250,
    ACKNOWLEDGE_MS = 1000, /* between updates of a subscriber whose sink stores the position */
    SHORTEST_PAUSE_MS = 1000,
    LONGEST_PAUSE_MS = 8000
};

static bool stores_position(const sink *self)
{
    return self->type->recover != NULL;
}

/* The work does not depend on the file of health, so a failure to write it is only a warning. */
static void store_health(const sink *self)
{
    const subscription *own = &self->subscription;
    CL_AUTO(health) both = {0};
    changelog_error error;

    health_add_all(&both, &self->extras);
    health_add_all(&both, &self->gaps);
    health_add_all(&both, &self->health);
    if (own->held != NULL && health_write(own->log, own->name, &both, &error) < 0)
        notice_warning("%s", error.message);
}

void sink_report_wait(sink *self, const changelog_error *cause)
{
    bool changed;

    if (cause != NULL)
        changed = health_set(&self->health, WHOLE_SINK, cause);
    else
        changed = health_clear(&self->health, WHOLE_SINK);
    if (changed)
        store_health(self);
}

changelog_status sink_set_aside(sink *self, uint32_t table_id, const char *name,
                                changelog_error *error)
{
    cl_prefix(error, "table %s is set aside", name);
    if (health_set(&self->health, table_id, error)) {
        notice_warning("%s", error->message);
        store_health(self);
    }
    position_add(&self->position, table_id)->is_aside = true;
    self->set_aside_at = clock_ms();
    return SINK_RESTART;
}

void sink_report_gaps(sink *self, health *gaps)
{
    health_free(&self->gaps);
    self->gaps = *gaps;
    *gaps = (health){0};
    /* The file does not say which of its tables had gaps, but the position names the others. */
    for (size_t i = self->health.count; i-- > 0;) {
        uint32_t id = self->health.problems[i].table_id;

        if (id != WHOLE_SINK && position_find(&self->position, id) == NULL)
            health_clear(&self->health, id);
    }
    store_health(self);
}

void sink_report_extras(sink *self, const health *now)
{
    bool has_changed = false;

    for (size_t i = 0; i < now->count; i++) {
        if (health_set(&self->extras, now->problems[i].table_id, &now->problems[i].cause)) {
            notice_warning("%s", now->problems[i].cause.message);
            has_changed = true;
        }
    }
    if (!has_changed && self->extras.count == now->count)
        return;
    health_free(&self->extras);
    health_add_all(&self->extras, now);
    store_health(self);
}

/* After a commit, only the tables that are still behind have a problem. */
static void clear_health(sink *self)
{
    size_t count = self->health.count;

    for (size_t i = count; i-- > 0;)
        if (position_find(&self->position, self->health.problems[i].table_id) == NULL)
            health_clear(&self->health, self->health.problems[i].table_id);
    if (self->health.count < count)
        store_health(self);
}

static changelog_status acknowledge(sink *self, changelog_error *error)
{
    self->acknowledged_at = clock_ms();
    return subscription_store(&self->subscription, self->committed, error);
}

static changelog_status commit(sink *self, changelog_error *error)
{
    position_advance(&self->position, self->reached);
    self->may_commit = false;
    CL_TRY(self->type->commit(self, &self->position, error));
    self->may_commit = true;
    self->committed = position_lowest(&self->position, true);
    self->committed_at = clock_ms();
    self->batch_changes = 0;
    backoff_reset(&self->retries);
    clear_health(self);
    return stores_position(self) ? CHANGELOG_OK : acknowledge(self, error);
}

/* Lets a new attempt include the tables that are set aside, if there are any. */
static changelog_status recall_tables(sink *self)
{
    changelog_status status = CHANGELOG_OK;

    for (size_t i = 0; i < self->position.behind_count; i++) {
        if (self->position.behind[i].is_aside)
            status = SINK_RESTART;
        self->position.behind[i].is_aside = false;
    }
    return status;
}

static bool is_commit_due(const sink *self, bool is_idle, int64_t now)
{
    const sink_pace *pace = &self->pace;

    if (self->reached < pace->hold_until)
        return false;
    if (self->batch_changes == 0)
        return now - self->committed_at >= pace->quiet_ms;

    int64_t longest_ms = is_idle ? pace->batch_ms : CL_MAX(pace->batch_ms, pace->backlog_ms);
    return (is_idle && pace->is_eager) || now - self->batch_began_at >= longest_ms ||
           (pace->batch_changes > 0 && self->batch_changes >= pace->batch_changes);
}

static changelog_status between_transactions(sink *self, bool is_idle, changelog_error *error)
{
    if (self->subscription.name == NULL)
        return CHANGELOG_OK;

    int64_t now = clock_ms();
    if (now - self->acknowledged_at >= ACKNOWLEDGE_MS)
        CL_TRY(acknowledge(self, error));
    if (!is_commit_due(self, is_idle, now))
        return CHANGELOG_OK;
    CL_TRY(commit(self, error));
    if (self->committed_at - self->set_aside_at < self->pace.aside_ms)
        return CHANGELOG_OK;
    return recall_tables(self);
}

static uint32_t table_of(sink *self, changelog_change change)
{
    return self->type->table_of ? self->type->table_of(self, change) : change_table_id(change);
}

static changelog_status deliver_change(sink *self, const changelog_transaction *txn,
                                       changelog_change change, bool *begun, changelog_error *error)
{
    cl_point *since = &self->range.since;
    uint64_t seq = changelog_change_seq(change);

    if (point_is_passed(&self->range.until, txn, seq))
        return CHANGELOG_END;
    if (since->kind != CL_POINT_NONE && !point_is_passed(since, txn, seq))
        return CHANGELOG_OK;
    /* Commit times can step backwards. To leave no holes, `since` cuts the stream only once. */
    since->kind = CL_POINT_NONE;
    if (self->position.behind_count > 0 &&
        !position_wants(&self->position, table_of(self, change), changelog_transaction_lsn(txn)))
        return CHANGELOG_OK;

    if (!*begun && self->type->begin != NULL)
        self->type->begin(self, txn);
    *begun = true;
    if (self->batch_changes == 0)
        self->batch_began_at = clock_ms();
    self->batch_changes++;
    return self->type->change(self, change, error);
}

static changelog_status deliver_changes(sink *self, const changelog_transaction *txn, bool *begun,
                                        changelog_error *error)
{
    changelog_change change;
    changelog_status status;

    while ((status = changelog_reader_next_change(self->input.reader, &change, error)) ==
           CHANGELOG_OK)
        CL_TRY(deliver_change(self, txn, change, begun, error));
    return status == CHANGELOG_END ? CHANGELOG_OK : status;
}

static changelog_status deliver_transaction(sink *self, const changelog_transaction *txn,
                                            changelog_error *error)
{
    const cl_point *since = &self->range.since, *until = &self->range.until;
    bool begun = false;

    if (since->kind != CL_POINT_NONE && !point_is_passed(since, txn, CL_LAST_SEQ))
        return point_is_passed(until, txn, 0) ? CHANGELOG_END : CHANGELOG_OK;

    changelog_status status = deliver_changes(self, txn, &begun, error);
    if (begun && self->type->end != NULL)
        self->type->end(self, status == CHANGELOG_OK || status == CHANGELOG_END);
    /* A destination with transactions must not commit the part of this one that it holds. */
    if (begun && status != CHANGELOG_OK && stores_position(self))
        self->may_commit = false;
    CL_TRY(status);
    if (!begun && self->type->outcome != NULL)
        self->type->outcome(self, txn);
    self->reached = changelog_transaction_lsn(txn);
    /* A pipe may never bring another transaction, so do not wait for one past the range. */
    if (until->kind == CL_POINT_POSITION && self->reached >= until->lsn)
        return CHANGELOG_END;
    return between_transactions(self, false, error);
}

static changelog_status announce_idle(sink *self, changelog_error *error)
{
    return self->type->idle != NULL ? self->type->idle(self, error) : CHANGELOG_OK;
}

static changelog_status wait_for_log(sink *self, changelog_error *error)
{
    CL_TRY(announce_idle(self, error));
    if (range_is_complete(&self->range, self->input.log, self->reached))
        return CHANGELOG_END;
    CL_TRY(between_transactions(self, true, error));

    int64_t left_ms = self->batch_began_at + self->pace.batch_ms - clock_ms();
    int wait_ms = self->batch_changes > 0 && left_ms >= 0 ? (int)CL_MIN(left_ms, IDLE_MS) : IDLE_MS;
    changelog_status status = input_wait(&self->input, wait_ms, error);
    return status < 0 ? status : CHANGELOG_OK;
}

/* Delivers one transaction, or waits a moment for one. */
static changelog_status step(sink *self, changelog_error *error)
{
    const changelog_transaction *txn;

    if (stop_requested())
        return cl_fail(error, CL_ERROR_STOPPED, NULL, "stopped by a signal");
    if (self->input.may_wait)
        CL_TRY(announce_idle(self, error));

    changelog_status status = input_next(&self->input, &txn, error);
    if (status < 0)
        return status;
    if (status == CHANGELOG_OK)
        return deliver_transaction(self, txn, error);
    /* The reader's position also covers the transactions that the filters dropped. */
    self->reached = changelog_reader_position(self->input.reader);
    if (status == CHANGELOG_AGAIN)
        return wait_for_log(self, error);
    input_report_leftovers(&self->input);
    return CHANGELOG_END;
}

/* Takes the committed position from the destination or the subscriber. Tables stay set aside. */
static changelog_status recover_position(sink *self, changelog_error *error)
{
    sink_position stored = {.lsn = subscription_position(&self->subscription)};
    changelog_status status = CHANGELOG_OK;

    if (stores_position(self))
        status = self->type->recover(self, &stored, error);
    for (size_t i = 0; i < self->position.behind_count; i++)
        if (self->position.behind[i].is_aside)
            position_add(&stored, self->position.behind[i].id)->is_aside = true;
    position_free(&self->position);
    self->position = stored;
    self->committed = position_lowest(&stored, true);
    self->reached = position_lowest(&stored, false);
    return status;
}

/* A subscriber's filters are the server's to apply. Others apply here, so that seqs stay true. */
static changelog_status open_url(sink *self, const char *url, changelog_error *error)
{
    CL_AUTO(cl_buffer) query = {0};
    subscription *own = &self->subscription;
    filter_list given = filters_list(&own->filters);
    const range *wanted = &self->range;

    if (own->name != NULL) {
        CL_TRY(recover_position(self, error));
        query_add(&query, "subscriber", own->name);
        for (const char *const *pair = given.words; pair[0] != NULL; pair += 2)
            query_add(&query, pair[0], pair[1]);
    } else {
        CL_TRY(filters_apply(given.words, self->input.reader, error));
    }
    if (self->reached > 0) {
        query_add(&query, "after", lsn_text(self->reached).text);
        changelog_reader_resume(self->input.reader, self->reached);
    } else if (wanted->since.kind != CL_POINT_NONE) {
        query_add(&query, "after", point_start_text(&wanted->since).text);
    }
    if (self->follow && wanted->until.kind != CL_POINT_LATEST)
        query_add(&query, "follow", "true");
    else
        query_add(&query, "until", "latest");

    changelog_status status = input_add_url(&self->input, url, text_string(&query), error);
    /* Only a run that follows a server, and has reached it before, waits for it to come back. */
    if (cl_is_transient(status) && !(self->follow && self->has_connected))
        return cl_recode(error, CL_ERROR_REFUSED);
    CL_TRY(status);
    self->has_connected = true;
    if (wanted->since.kind == CL_POINT_LATEST)
        self->range.since.kind = CL_POINT_NONE;
    return CHANGELOG_OK;
}

static changelog_status open_input(sink *self, changelog_error *error)
{
    subscription *own = &self->subscription;
    unsigned flags = self->follow ? CHANGELOG_FOLLOW : 0;

    self->input = input_new();
    if (self->uncommitted)
        CL_TRY(changelog_reader_set(self->input.reader, "uncommitted", "on", error));
    if (self->paths != NULL && is_url(self->paths[0]) && self->paths[1] == NULL)
        return open_url(self, self->paths[0], error);
    if (own->name == NULL) {
        CL_TRY(filters_apply(filters_list(&own->filters).words, self->input.reader, error));
        CL_TRY(input_add(&self->input, self->paths, flags, error));
    } else {
        self->input.log = own->log;
        CL_TRY(recover_position(self, error));
        CL_TRY(acknowledge(self, error));
        CL_TRY(subscription_read(own, self->input.reader, self->reached, flags, error));
    }
    return range_seek(&self->range, self->input.log, self->input.reader, error);
}

/* However the reading ended, the whole transactions before that point are worth keeping. */
static changelog_status commit_the_rest(sink *self, changelog_error *error)
{
    bool has_news =
        self->reached > self->committed || self->position.behind_count > 0 || self->pace.finishes;

    if (self->subscription.name == NULL)
        return CHANGELOG_OK;
    if (self->may_commit && has_news && self->reached >= self->pace.hold_until)
        CL_TRY(commit(self, error));
    return acknowledge(self, error);
}

/* What has kept a table back may have been another table that was behind. */
static changelog_status finish_input(sink *self)
{
    uint64_t progress = self->position.lsn;

    for (size_t i = 0; i < self->position.behind_count; i++)
        progress += self->position.behind[i].lsn;
    if (!self->pace.finishes || progress == self->progress_at_end)
        return CHANGELOG_END;
    self->progress_at_end = progress;
    return recall_tables(self) == SINK_RESTART ? SINK_RESTART : CHANGELOG_END;
}

static changelog_status attempt(sink *self, changelog_error *error)
{
    changelog_status status = CHANGELOG_OK;
    changelog_error ignored;

    CL_TRY(open_input(self, error));
    if (self->type->start != NULL)
        CL_TRY(self->type->start(self, error));
    self->may_commit = true;
    self->batch_changes = 0;
    self->committed_at = clock_ms();
    while (status == CHANGELOG_OK)
        status = step(self, error);
    /* A reader that does not follow the log ends where that did at first. */
    if (status == CHANGELOG_END && self->reached < self->pace.hold_until)
        return SINK_RESTART;
    if (status == CHANGELOG_END || status == CL_ERROR_STOPPED)
        CL_TRY(commit_the_rest(self, error));
    else if (status != SINK_RESTART)
        commit_the_rest(self, &ignored);
    return status == CHANGELOG_END ? finish_input(self) : status;
}

static changelog_status attempt_until_done(sink *self, changelog_error *error)
{
    self->retries = (backoff){.shortest_ms = SHORTEST_PAUSE_MS, .longest_ms = LONGEST_PAUSE_MS};
    while (!stop_requested()) {
        changelog_status status = attempt(self, error);

        if (self->type->close != NULL)
            self->type->close(self);
        input_free(&self->input);
        if (status == SINK_RESTART)
            continue;
        if (status == CHANGELOG_END || !backoff_may_retry(&self->retries, error))
            return status;
        sink_report_wait(self, error);
        backoff_warn(&self->retries, error);
        backoff_pause(&self->retries);
    }
    return cl_fail(error, CL_ERROR_STOPPED, NULL, "stopped by a signal");
}

changelog_status sink_run(sink *self, changelog_error *error)
{
    subscription *own = &self->subscription;

    if (self->follow || own->name != NULL)
        stop_on_signals();
    if (own->name != NULL) {
        CL_TRY(subscription_open(own, stores_position(self), error));
        if (!is_url(own->log))
            CL_TRY(health_read(own->log, own->name, &self->health, error));
        /* A process that was killed may have left word that it is retrying. */
        sink_report_wait(self, NULL);
    }

    changelog_status status = attempt_until_done(self, error);
    sink_report_wait(self, NULL);
    if (status != CHANGELOG_END)
        return status;
    if (self->position.behind_count > 0 && self->health.count > 0)
        *error = self->health.problems[0].cause;
    else if (self->gaps.count > 0)
        *error = self->gaps.problems[0].cause;
    else
        return CHANGELOG_OK;
    return cl_recode(error, CL_ERROR_REFUSED);
}

void sink_free(sink *self)
{
    subscription_free(&self->subscription);
    position_free(&self->position);
    health_free(&self->health);
    health_free(&self->gaps);
    health_free(&self->extras);
}
