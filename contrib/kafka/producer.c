#include "producer.h"

#include <stdio.h>

#include "report.h"

enum { ABORT_MS = 5000 };

static const char *header_text(const rd_kafka_headers_t *headers, const char *name)
{
    const void *value;
    size_t size;

    return headers && !rd_kafka_header_get_last(headers, name, &value, &size) ? value : NULL;
}

/* One bad message fails its whole batch and all that is queued, so keep the likeliest cause. */
static void reject(const topic *destination, rd_kafka_resp_err_t code, size_t size,
                   const rd_kafka_headers_t *headers)
{
    rejection *kept = &destination->owner->rejected;
    const char *lsn = header_text(headers, HEADER_LSN);
    bool is_larger =
        code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE && (kept->code != code || size > kept->size);

    if (code == RD_KAFKA_RESP_ERR__PURGE_QUEUE || code == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT ||
        (kept->code && !is_larger))
        return;
    *kept = (rejection){code, destination, size, ""};
    if (lsn)
        snprintf(kept->position, sizeof kept->position, " at %s:%s", lsn,
                 header_text(headers, HEADER_SEQ));
}

static void on_delivery(rd_kafka_t *client, const rd_kafka_message_t *sent, void *opaque)
{
    topic *destination = sent->_private;
    rd_kafka_headers_t *headers = NULL;

    (void)client;
    if (sent->err) {
        rd_kafka_message_headers(sent, &headers);
        reject(destination, sent->err, sent->key_len + sent->len, headers);
    } else {
        destination->last_offset = sent->offset;
        cluster_answered(opaque);
    }
}

outcome producer_open(producer *sender, cluster *kafka)
{
    rd_kafka_conf_t *conf = settings_make(kafka->settings, RD_KAFKA_PRODUCER);

    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    sender->kafka = kafka;
    sender->timeout_ms = settings_number(kafka->settings, "transaction.timeout.ms");
    sender->client = cluster_connect(kafka, RD_KAFKA_PRODUCER, conf);
    return sender->client ? DONE : FAILED;
}

static outcome report_too_large(producer *sender)
{
    const rejection *cause = &sender->rejected;

    if (sender->holds_earlier) {
        sender->can_salvage = true;
        return RETRY;
    }
    notice_error("the message for %s%s is too large for Kafka: it has %zu bytes and its headers",
                 cause->destination->subject, cause->position, cause->size);
    notice_hint("Raise max.message.bytes of the topic %s and -X message.max.bytes above that, and "
                "keep -X batch.size below the topic's limit. Nothing was skipped.",
                cause->destination->name);
    return FAILED;
}

/* A broker that ends an overdue transaction answers as if another instance had taken over. */
static outcome report_fenced(const producer *sender)
{
    if (sender->began_at && clock_ms() - sender->began_at >= sender->timeout_ms) {
        notice_warning("the Kafka transaction outlasted transaction.timeout.ms, and will be "
                       "sent again");
        return RETRY;
    }
    return producer_report_replaced();
}

outcome producer_report_replaced(void)
{
    notice_error("fenced: another changelog-kafka has taken over this topic prefix");
    notice_hint("Run one instance for each prefix.");
    return FAILED;
}

static bool means_fenced(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR__FENCED || code == RD_KAFKA_RESP_ERR_PRODUCER_FENCED ||
           code == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH;
}

/* The error that a call returns is often only the echo of an earlier one. */
static outcome report_cause(producer *sender, const char *action, rd_kafka_resp_err_t code,
                            const char *detail)
{
    const rejection *cause = &sender->rejected;
    char text[1024];

    rd_kafka_flush(sender->client, 100);

    rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(sender->client, text, sizeof text);
    if (means_fenced(fatal) || means_fenced(cause->code) || means_fenced(code))
        return report_fenced(sender);
    if (cause->code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE)
        return report_too_large(sender);
    if (fatal)
        return cluster_failure(action, fatal, text);
    if (cause->code) {
        snprintf(text, sizeof text, "send %s%s to the topic %s", cause->destination->subject,
                 cause->position, cause->destination->name);
        return cluster_failure(text, cause->code, NULL);
    }
    return cluster_failure(action, code, detail);
}

static outcome report_call(producer *sender, const char *action, rd_kafka_error_t *error)
{
    outcome result =
        report_cause(sender, action, rd_kafka_error_code(error), rd_kafka_error_string(error));

    rd_kafka_error_destroy(error);
    return result;
}

/* These calls go on where they left off when they are repeated after a timeout. */
static outcome persist(producer *sender, const char *action,
                       rd_kafka_error_t *(*call)(rd_kafka_t *, int))
{
    rd_kafka_error_t *error;

    while ((error = call(sender->client, SLICE_MS))) {
        if (!rd_kafka_error_is_retriable(error) || sender->rejected.code)
            return report_call(sender, action, error);
        rd_kafka_error_destroy(error);

        outcome waited = cluster_wait(sender->kafka, sender->client);
        if (waited != DONE)
            return waited;
    }
    cluster_answered(sender->kafka);
    return DONE;
}

outcome producer_fence(producer *sender)
{
    return persist(sender, "start Kafka transactions", rd_kafka_init_transactions);
}

static rd_kafka_resp_err_t enqueue(producer *sender, message next)
{
    bool has_key = next.key->size > 0;

    return rd_kafka_producev(
        sender->client, RD_KAFKA_V_RKT(next.destination->handle),
        RD_KAFKA_V_PARTITION(has_key && !next.destination->is_single ? RD_KAFKA_PARTITION_UA : 0),
        RD_KAFKA_V_KEY(has_key ? next.key->text : NULL, next.key->size),
        RD_KAFKA_V_VALUE(next.value ? next.value->text : NULL, next.value ? next.value->size : 0),
        RD_KAFKA_V_HEADERS(next.headers), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
        RD_KAFKA_V_OPAQUE(next.destination), RD_KAFKA_V_END);
}

static outcome begin(producer *sender)
{
    rd_kafka_error_t *error = rd_kafka_begin_transaction(sender->client);

    if (error)
        return report_call(sender, "begin a Kafka transaction", error);
    sender->began_at = clock_ms();
    return DONE;
}

/* Unless it gives DONE, the headers are still the caller's. */
static outcome send_when_room(producer *sender, message next)
{
    for (;;) {
        bool was_empty = rd_kafka_outq_len(sender->client) == 0;
        rd_kafka_resp_err_t code = enqueue(sender, next);

        if (!code)
            return DONE;
        if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL && was_empty) {
            notice_error("a message for %s is larger than the queue", next.destination->subject);
            notice_hint("Raise -X queue.buffering.max.kbytes.");
            return FAILED;
        }
        if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) {
            if (code != RD_KAFKA_RESP_ERR__STATE)
                reject(next.destination, code, next.key->size + (next.value ? next.value->size : 0),
                       next.headers);
            return report_cause(sender, "send a message", code, NULL);
        }

        outcome waited = cluster_wait(sender->kafka, sender->client);
        if (waited != DONE)
            return waited;
    }
}

outcome producer_send(producer *sender, message next)
{
    outcome result = sender->began_at ? DONE : begin(sender);

    if (result == DONE)
        result = send_when_room(sender, next);
    if (result != DONE && next.headers)
        rd_kafka_headers_destroy(next.headers);
    return result;
}

outcome producer_commit(producer *sender)
{
    outcome result = persist(sender, "commit a Kafka transaction", rd_kafka_commit_transaction);

    if (result == DONE) {
        sender->began_at = 0;
        sender->holds_earlier = false;
    }
    return result;
}

void producer_abandon(producer *sender)
{
    if (!sender->client)
        return;
    /* An open transaction would hold up consumers until its timeout, or until the next start. */
    if (sender->began_at && !sender->kafka->warned_at)
        rd_kafka_error_destroy(rd_kafka_abort_transaction(sender->client, ABORT_MS));
    rd_kafka_purge(sender->client, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_poll(sender->client, 0);
}

void producer_close(producer *sender)
{
    if (sender->client)
        rd_kafka_destroy(sender->client);
    sender->client = NULL;
}
