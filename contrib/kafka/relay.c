#include "relay.h"

#include <unistd.h>

#include "common/program/notice.h"
#include "common/program/units.h"
#include "common/program/wait.h"

enum {
    GATHER_MS = 200,     /* while behind, source transactions share a Kafka transaction this long */
    HEARTBEAT_MS = 5000, /* an idle instance writes too, or it would not notice being fenced */
    SOURCE_POLL_MS = 1000,
    POLL_INTERVAL = 256 /* changes */
};

/* A log names its database once capture has connected. Until then there is nothing to send. */
static changelog_status await_source(relay *run, changelog_error *error)
{
    for (int polls = 0; run->self.source.size == 0; polls++) {
        changelog_log *log;

        CL_TRY(stop_check(error));
        CL_TRY(changelog_log_open(run->base.subscription.log, &log, error));
        if (changelog_log_source(log, "system") != NULL) {
            text_format(&run->database, "%s", changelog_log_source(log, "database"));
            text_format(&run->self.source, "%s %s", changelog_log_source(log, "system"),
                        run->database.text);
        }
        changelog_log_close(log);
        if (run->self.source.size > 0)
            break;
        if (run->chosen.once)
            return CHANGELOG_END;
        if (polls == 0)
            notice_info("waiting for changelog capture to write to the log");
        wait_for(NULL, 0, SOURCE_POLL_MS);
    }
    return CHANGELOG_OK;
}

static changelog_status find_topic(topic_set *topics, const sink_message *next, topic **found,
                                   changelog_error *error)
{
    if (next->kind == MESSAGE_OF_DDL)
        return topics_for_events(topics, "ddl", "a DDL change", found, error);
    if (next->kind == MESSAGE_LOGICAL)
        return topics_for_events(topics, "message", "a logical message", found, error);
    if ((*found = *next->memo) == NULL)
        CL_TRY(topics_for_table(topics, changelog_change_table(next->change), found, error));
    *next->memo = *found;
    return CHANGELOG_OK;
}

static changelog_status produce(void *context, const sink_message *next, changelog_error *error)
{
    topic_set *topics = context;
    message own = {.key = next->key, .value = next->value};

    CL_TRY(find_topic(topics, next, &own.destination, error));
    own.headers = rd_kafka_headers_new(next->headers->count);
    for (size_t i = 0; i < next->headers->count; i++) {
        cl_span value = header_value(next->headers, i);

        rd_kafka_header_add(own.headers, next->headers->names[i], -1, value.data,
                            (ssize_t)value.size);
    }
    return producer_send(topics->sender, own, error);
}

static changelog_status claim_position(sink *base, sink_position *stored, changelog_error *error)
{
    relay *run = (relay *)base;
    bool found;

    CL_TRY(await_source(run, error));
    CL_TRY(producer_open(&run->sender, &run->kafka, error));
    CL_TRY(topics_open(&run->topics, &run->sender, &run->chosen, error));
    CL_TRY(topics_for_position(&run->topics, &run->store, error));
    CL_TRY(position_claim(run->store, &run->self, &run->stored, &found, error));
    if (found)
        stored->lsn = run->stored.lsn;
    else if (stored->lsn != 0)
        notice_warning("Kafka holds no position, so this starts after %s, where the subscriber "
                       "\"%s\" stands; earlier changes are not sent",
                       lsn_text(stored->lsn).text, base->subscription.name);
    run->outages = run->kafka.outages;
    run->chosen.messages.database = run->database.text;
    run->writer.chosen = &run->chosen.messages;
    run->writer.send = produce;
    run->writer.context = &run->topics;
    return CHANGELOG_OK;
}

static changelog_status commit_at(relay *run, position reached, changelog_error *error)
{
    CL_TRY(position_write(run->store, &run->self, reached, error));
    run->stored = reached;
    run->outages = run->kafka.outages;
    return CHANGELOG_OK;
}

static changelog_status commit_batch(sink *base, const sink_position *reached,
                                     changelog_error *error)
{
    relay *run = (relay *)base;
    position next = run->stored.part_lsn > reached->lsn ? run->stored : (position){0};

    next.lsn = reached->lsn;
    return commit_at(run, next, error);
}

/*
 * The broker would abort a transaction at its timeout, and again at each retry. So a source
 * transaction that needs more than half of that is committed in parts, with the position inside it.
 */
static changelog_status commit_part(relay *run, uint64_t next_seq, changelog_error *error)
{
    if (run->outages != run->kafka.outages)
        return cl_fail_transient(error, "an outage held up the transaction at %s",
                                 lsn_text(run->current).text);
    if (run->stored.part_lsn != run->current) {
        notice_warning("the transaction at %s takes more than half of transaction.timeout.ms, so "
                       "consumers get it in parts",
                       lsn_text(run->current).text);
        notice_hint("To keep such transactions whole, raise that and the broker's "
                    "transaction.max.timeout.ms.");
    }
    return commit_at(run, (position){run->base.reached, run->current, next_seq}, error);
}

static void begin_transaction(sink *base, const changelog_transaction *txn)
{
    relay *run = (relay *)base;

    run->current = changelog_transaction_lsn(txn);
    run->sender.holds_earlier = run->sender.began_at != 0;
    base->pace.batch_ms = run->current <= run->careful_until ? 0 : GATHER_MS;
}

static changelog_status send_change(sink *base, changelog_change change, changelog_error *error)
{
    relay *run = (relay *)base;
    const producer *sender = &run->sender;
    uint64_t seq = changelog_change_seq(change);

    if (run->current == run->stored.part_lsn && seq < run->stored.part_seq)
        return CHANGELOG_OK;
    run->changes++;
    if (run->changes % POLL_INTERVAL == 0) {
        CL_TRY(stop_check(error));
        rd_kafka_poll(sender->client, 0);
    }
    if (sender->began_at && clock_ms() - sender->began_at > sender->timeout_ms / 2)
        CL_TRY(commit_part(run, seq, error));
    return messages_send(&run->writer, change, error);
}

static void disconnect(sink *base)
{
    relay *run = (relay *)base;

    if (run->sender.can_salvage)
        run->careful_until = run->current;
    producer_abandon(&run->sender);
    messages_free(&run->writer);
    topics_free(&run->topics);
    producer_close(&run->sender);
}

changelog_status relay_run(relay *run, changelog_error *error)
{
    static const sink_type type = {
        .recover = claim_position,
        .begin = begin_transaction,
        .change = send_change,
        .commit = commit_batch,
        .close = disconnect,
    };

    run->base.type = &type;
    run->base.follow = !run->chosen.once;
    run->base.pace = (sink_pace){.is_eager = true, .quiet_ms = HEARTBEAT_MS};
    run->kafka = (cluster){&run->chosen.kafka, .owner = &run->base};
    if (getentropy(&run->self.instance, sizeof run->self.instance) != 0)
        run->self.instance = (uint64_t)getpid() << 32 ^ (uint64_t)clock_ms();
    return sink_run(&run->base, error);
}

void relay_free(relay *run)
{
    sink_free(&run->base);
    options_free(&run->chosen);
    cl_buffer_free(&run->self.source);
    cl_buffer_free(&run->database);
}
