#include "relay.h"

#include "messages.h"
#include "report.h"

enum {
    GATHER_MS = 200,     /* while behind, source transactions share a Kafka transaction this long */
    FOLLOW_MS = 1000,    /* between updates of the subscriber */
    HEARTBEAT_MS = 5000, /* an idle instance writes too, or it would not notice being fenced */
    IDLE_MS = 250,
    POLL_INTERVAL = 256 /* changes */
};

typedef struct attempt {
    relay *run;
    producer sender;
    topic_set topics;
    topic *store;
    composer writer;
    changelog_reader *reader;
    position stored;  /* in Kafka */
    position reached; /* by what has been sent */
    uint64_t current; /* the LSN of the latest source transaction that was begun */
    int64_t committed_at;
    int64_t followed_at;
    unsigned outages; /* as counted at the last commit */
    unsigned changes;
} attempt;

static outcome library_failure(const changelog_error *error)
{
    subscription_report(error);
    return FAILED;
}

static outcome follow(attempt *work)
{
    work->followed_at = clock_ms();
    return subscription_follow(&work->run->feed, work->stored.lsn) ? DONE : FAILED;
}

static outcome commit(attempt *work)
{
    outcome result = position_commit(work->store, &work->run->self, work->reached);

    if (result == DONE) {
        work->stored = work->reached;
        work->committed_at = clock_ms();
        work->outages = work->run->kafka.outages;
    }
    return result;
}

static int64_t transaction_age(const attempt *work)
{
    return work->sender.began_at ? clock_ms() - work->sender.began_at : 0;
}

/*
 * The broker would abort a transaction at its timeout, and again at each retry. So a source
 * transaction that needs more than half of that is committed in parts, with the position inside it.
 */
static outcome commit_part(attempt *work, uint64_t next_seq)
{
    char lsn[24];

    changelog_lsn_text(work->current, lsn, sizeof lsn);
    if (work->outages != work->run->kafka.outages) {
        notice_warning("an outage held up the transaction at %s, so it will be sent again", lsn);
        return RETRY;
    }
    if (work->stored.part_lsn != work->current) {
        notice_warning("the transaction at %s takes more than half of transaction.timeout.ms, so "
                       "consumers get it in parts",
                       lsn);
        notice_hint("To keep such transactions whole, raise that and the broker's "
                    "transaction.max.timeout.ms.");
    }
    work->reached.part_lsn = work->current;
    work->reached.part_seq = next_seq;
    return commit(work);
}

static outcome send_change(attempt *work, changelog_change change)
{
    uint64_t seq = changelog_change_seq(change);
    outcome result = DONE;

    if (work->current == work->stored.part_lsn && seq < work->stored.part_seq)
        return DONE;
    if (++work->changes % POLL_INTERVAL == 0) {
        if (stop_requested)
            return STOPPED;
        rd_kafka_poll(work->sender.client, 0);
    }
    if (transaction_age(work) > work->sender.timeout_ms / 2)
        result = commit_part(work, seq);
    return result == DONE ? messages_send(&work->writer, change) : result;
}

static outcome send_transaction(attempt *work, const changelog_transaction *txn)
{
    changelog_change change;
    changelog_status status;
    changelog_error error;

    work->current = changelog_transaction_lsn(txn);
    work->sender.holds_earlier = work->sender.began_at != 0;
    while ((status = changelog_reader_next_change(work->reader, &change, &error)) == CHANGELOG_OK) {
        outcome result = send_change(work, change);

        if (result != DONE)
            return result;
    }
    if (status != CHANGELOG_END)
        return library_failure(&error);
    work->reached = (position){.lsn = work->current};
    if (transaction_age(work) >= GATHER_MS || work->current <= work->run->careful_until)
        return commit(work);
    return DONE;
}

/* At the end of the log, the reader's position also covers what the filters dropped. */
static outcome catch_up(attempt *work, bool is_last)
{
    uint64_t lsn = changelog_reader_position(work->reader);

    if (lsn > work->reached.lsn)
        work->reached = (position){.lsn = lsn};
    if (work->sender.began_at || (is_last && work->reached.lsn != work->stored.lsn) ||
        clock_ms() - work->committed_at >= HEARTBEAT_MS)
        return commit(work);
    return DONE;
}

static outcome step(attempt *work, bool *ended)
{
    const changelog_transaction *txn;
    changelog_error error;
    changelog_status status = changelog_reader_next(work->reader, &txn, &error);

    if (status == CHANGELOG_OK)
        return send_transaction(work, txn);
    *ended = status == CHANGELOG_END;
    if (status < 0) {
        /* What came before the damage is whole. */
        if (work->sender.began_at)
            commit(work);
        return library_failure(&error);
    }

    outcome result = catch_up(work, *ended);
    if (result == DONE && !*ended && changelog_reader_wait(work->reader, IDLE_MS, &error) < 0)
        return library_failure(&error);
    return result;
}

static outcome pump(attempt *work)
{
    outcome result = DONE;
    bool ended = false;

    while (result == DONE && !ended && !stop_requested) {
        result = step(work, &ended);
        if (result == DONE && clock_ms() - work->followed_at >= FOLLOW_MS)
            result = follow(work);
    }
    if (result == DONE && work->sender.began_at)
        result = commit(work);
    if (result == DONE)
        result = follow(work);
    return result == DONE && !ended ? STOPPED : result;
}

static void start_from_subscriber(attempt *work)
{
    const subscription *feed = &work->run->feed;
    char lsn[24];

    work->stored.lsn = feed->held ? changelog_subscriber_position(feed->held) : feed->own->position;
    if (work->stored.lsn == 0)
        return;
    changelog_lsn_text(work->stored.lsn, lsn, sizeof lsn);
    notice_warning("Kafka holds no position, so this starts after %s, where the subscriber \"%s\" "
                   "stands; earlier changes are not sent",
                   lsn, feed->own->name);
}

static outcome prepare(attempt *work)
{
    relay *run = work->run;
    outcome result;
    bool found;

    if ((result = producer_open(&work->sender, &run->kafka)) != DONE ||
        (result = topics_open(&work->topics, &work->sender, run->chosen)) != DONE ||
        (result = topics_for_position(&work->topics, &work->store)) != DONE ||
        (result = position_claim(work->store, &run->self, &work->stored, &found)) != DONE)
        return result;
    if (!found)
        start_from_subscriber(work);
    work->reached = work->stored;
    work->committed_at = clock_ms();
    work->outages = run->kafka.outages;
    work->writer.topics = &work->topics;
    work->writer.source =
        (envelope_source){run->chosen->prefix, changelog_log_source(run->feed.state, "database")};
    work->reader = subscription_read(&run->feed, work->stored.lsn);
    return work->reader ? DONE : FAILED;
}

outcome relay_attempt(relay *run)
{
    attempt work = {.run = run};
    outcome result = prepare(&work);

    if (result == DONE)
        result = pump(&work);
    if (work.sender.can_salvage)
        run->careful_until = work.current;
    producer_abandon(&work.sender);
    messages_free(&work.writer);
    topics_free(&work.topics);
    producer_close(&work.sender);
    changelog_reader_free(work.reader);
    return result;
}
