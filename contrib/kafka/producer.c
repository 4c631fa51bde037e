#include "producer.h"

#include <stdio.h>

#include "common/program/wait.h"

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

changelog_status producer_open(producer *sender, cluster *kafka, changelog_error *error)
{
    rd_kafka_conf_t *conf = settings_make(kafka->settings, RD_KAFKA_PRODUCER);

    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    sender->kafka = kafka;
    sender->timeout_ms = settings_number(kafka->settings, "transaction.timeout.ms");
    return cluster_connect(kafka, RD_KAFKA_PRODUCER, conf, &sender->client, error);
}

static changelog_status fail_too_large(producer *sender, changelog_error *error)
{
    const rejection *cause = &sender->rejected;

    if (sender->holds_earlier) {
        sender->can_salvage = true;
        return SINK_RESTART;
    }
    cl_refuse(error,
              "the message for %s%s is too large for Kafka: it has %zu bytes and its headers",
              cause->destination->subject, cause->position, cause->size);
    return cl_hint(error,
                   "Raise max.message.bytes of the topic %s and -X message.max.bytes above that, "
                   "and keep -X batch.size below the topic's limit. Nothing was skipped.",
                   cause->destination->name);
}

/* A broker that ends an overdue transaction answers as if another instance had taken over. */
static changelog_status fail_fenced(const producer *sender, changelog_error *error)
{
    if (sender->began_at && clock_ms() - sender->began_at >= sender->timeout_ms)
        return cl_fail_transient(error, "the Kafka transaction outlasted transaction.timeout.ms");
    return producer_fail_replaced(error);
}

changelog_status producer_fail_replaced(changelog_error *error)
{
    return cl_fail(error, CL_ERROR_REFUSED, "Run one instance for each prefix.",
                   "fenced: another changelog-kafka has taken over this topic prefix");
}

static bool means_fenced(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR__FENCED || code == RD_KAFKA_RESP_ERR_PRODUCER_FENCED ||
           code == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH;
}

/* The error that a call returns is often only the echo of an earlier one. */
static changelog_status fail_with_cause(producer *sender, const char *action,
                                        rd_kafka_resp_err_t code, const char *detail,
                                        changelog_error *error)
{
    const rejection *cause = &sender->rejected;
    char text[1024];

    rd_kafka_flush(sender->client, 100);

    rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(sender->client, text, sizeof text);
    if (means_fenced(fatal) || means_fenced(cause->code) || means_fenced(code))
        return fail_fenced(sender, error);
    if (cause->code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE)
        return fail_too_large(sender, error);
    if (fatal)
        return cluster_failure(action, fatal, text, error);
    if (cause->code) {
        snprintf(text, sizeof text, "send %s%s to the topic %s", cause->destination->subject,
                 cause->position, cause->destination->name);
        return cluster_failure(text, cause->code, NULL, error);
    }
    return cluster_failure(action, code, detail, error);
}

static changelog_status fail_call(producer *sender, const char *action, rd_kafka_error_t *refusal,
                                  changelog_error *error)
{
    changelog_status status = fail_with_cause(sender, action, rd_kafka_error_code(refusal),
                                              rd_kafka_error_string(refusal), error);

    rd_kafka_error_destroy(refusal);
    return status;
}

/* These calls go on where they left off when they are repeated after a timeout. */
static changelog_status persist(producer *sender, const char *action,
                                rd_kafka_error_t *(*call)(rd_kafka_t *, int),
                                changelog_error *error)
{
    rd_kafka_error_t *refusal;

    while ((refusal = call(sender->client, SLICE_MS))) {
        if (!rd_kafka_error_is_retriable(refusal) || sender->rejected.code)
            return fail_call(sender, action, refusal, error);
        rd_kafka_error_destroy(refusal);
        CL_TRY(cluster_wait(sender->kafka, sender->client, error));
    }
    cluster_answered(sender->kafka);
    return CHANGELOG_OK;
}

changelog_status producer_fence(producer *sender, changelog_error *error)
{
    return persist(sender, "start Kafka transactions", rd_kafka_init_transactions, error);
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

static changelog_status begin(producer *sender, changelog_error *error)
{
    if (sender->began_at)
        return CHANGELOG_OK;

    rd_kafka_error_t *refusal = rd_kafka_begin_transaction(sender->client);
    if (refusal)
        return fail_call(sender, "begin a Kafka transaction", refusal, error);
    sender->began_at = clock_ms();
    return CHANGELOG_OK;
}

/* Unless it gives CHANGELOG_OK, the headers are still the caller's. */
static changelog_status send_when_room(producer *sender, message next, changelog_error *error)
{
    CL_TRY(begin(sender, error));
    for (;;) {
        bool was_empty = rd_kafka_outq_len(sender->client) == 0;
        rd_kafka_resp_err_t code = enqueue(sender, next);

        if (!code)
            return CHANGELOG_OK;
        if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL && was_empty)
            return cl_fail(error, CL_ERROR_REFUSED, "Raise -X queue.buffering.max.kbytes.",
                           "a message for %s is larger than the queue", next.destination->subject);
        if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) {
            if (code != RD_KAFKA_RESP_ERR__STATE)
                reject(next.destination, code, next.key->size + (next.value ? next.value->size : 0),
                       next.headers);
            return fail_with_cause(sender, "send a message", code, NULL, error);
        }

        CL_TRY(cluster_wait(sender->kafka, sender->client, error));
    }
}

changelog_status producer_send(producer *sender, message next, changelog_error *error)
{
    changelog_status result = send_when_room(sender, next, error);

    if (result != CHANGELOG_OK && next.headers)
        rd_kafka_headers_destroy(next.headers);
    return result;
}

changelog_status producer_commit(producer *sender, changelog_error *error)
{
    CL_TRY(persist(sender, "commit a Kafka transaction", rd_kafka_commit_transaction, error));
    sender->began_at = 0;
    sender->holds_earlier = false;
    return CHANGELOG_OK;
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
    *sender = (producer){0};
}
