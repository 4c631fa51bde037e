#include "position.h"

#include <inttypes.h>
#include <stdio.h>

/* A record is "1 INSTANCE LSN PART_LSN PART_SEQ SYSTEM DATABASE", under one of these keys. */
#define KEY_POSITION "position"
#define KEY_CLAIM "claim"

enum { FIRST_WINDOW = 64, TO_THE_END = -1 };

/* What the last records of the topic say. */
typedef struct survey {
    const topic *store;
    const author *self;
    cluster *kafka;
    rd_kafka_t *client;
    rd_kafka_topic_t *handle;
    uint64_t last_instance;
    position last_position;
    bool found;
} survey;

static changelog_status write_record(topic *store, const author *self, const char *name,
                                     position reached, changelog_error *error)
{
    CL_AUTO(cl_buffer) key = {0};
    CL_AUTO(cl_buffer) value = {0};

    text_add(&key, name);
    text_format(&value, "1 %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s", self->instance,
                reached.lsn, reached.part_lsn, reached.part_seq, self->source.text);
    CL_TRY(producer_send(store->owner, (message){store, &key, &value, NULL}, error));
    return producer_commit(store->owner, error);
}

changelog_status position_write(topic *store, const author *self, position reached,
                                changelog_error *error)
{
    return write_record(store, self, KEY_POSITION, reached, error);
}

static changelog_status take_text(survey *seen, const char *text, bool is_position,
                                  changelog_error *error)
{
    position read;
    int source_at = 0;

    sscanf(text, "1 %" SCNu64 " %" SCNu64 " %" SCNu64 " %" SCNu64 " %n", &seen->last_instance,
           &read.lsn, &read.part_lsn, &read.part_seq, &source_at);
    if (source_at == 0)
        return cl_fail(error, CL_ERROR_REFUSED,
                       "Use the changelog-kafka that wrote it, or another --topic-prefix.",
                       "the topic %s holds a record that this version did not write",
                       seen->store->name);
    if (strcmp(text + source_at, seen->self->source.text) != 0) {
        cl_refuse(error,
                  "this topic prefix belongs to the system and database \"%s\", but the log is of "
                  "\"%s\"",
                  text + source_at, seen->self->source.text);
        return cl_hint(
            error,
            "Use another --topic-prefix, or delete the topic %s to give this one to the log.",
            seen->store->name);
    }
    if (is_position) {
        seen->last_position = read;
        seen->found = true;
    }
    return CHANGELOG_OK;
}

static changelog_status take_record(survey *seen, const rd_kafka_message_t *record,
                                    changelog_error *error)
{
    CL_AUTO(cl_buffer) text = {0};

    text_add_bytes(&text, record->payload, record->len);
    return take_text(seen, text_string(&text),
                     cl_span_is((cl_span){record->key, record->key_len}, KEY_POSITION), error);
}

static changelog_status wait_or_fail(survey *seen, rd_kafka_resp_err_t code, changelog_error *error)
{
    if (error_is_passing(code))
        return cluster_wait(seen->kafka, seen->client, error);
    return cluster_failure("read the position from Kafka", code, NULL, error);
}

static changelog_status read_records(survey *seen, int64_t first, int64_t last,
                                     changelog_error *error)
{
    changelog_status result = CHANGELOG_OK;
    bool ended = false;

    if (rd_kafka_consume_start(seen->handle, 0, first) != 0)
        return cluster_failure("read the position from Kafka", rd_kafka_last_error(), NULL, error);
    while (result == CHANGELOG_OK && !ended) {
        rd_kafka_message_t *record = rd_kafka_consume(seen->handle, 0, SLICE_MS);

        if (!record) {
            result = cluster_wait(seen->kafka, seen->client, error);
            continue;
        }
        if (record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
            ended = last == TO_THE_END;
        } else if (record->err) {
            result = wait_or_fail(seen, record->err, error);
        } else {
            result = take_record(seen, record, error);
            ended = last != TO_THE_END && record->offset >= last;
        }
        rd_kafka_message_destroy(record);
    }
    rd_kafka_consume_stop(seen->handle, 0);
    return result;
}

/* Reads ever longer tails of the topic, until one holds a position. */
static changelog_status read_tail(survey *seen, int64_t last, changelog_error *error)
{
    int64_t low, high;
    rd_kafka_resp_err_t code;

    while ((code = rd_kafka_query_watermark_offsets(seen->client, seen->store->name, 0, &low, &high,
                                                    SLICE_MS)))
        CL_TRY(wait_or_fail(seen, code, error));
    if (last != TO_THE_END)
        high = last + 1;
    seen->found = false;
    for (int64_t window = FIRST_WINDOW, first = high; !seen->found && first > low; window *= 16) {
        first = high - window > low ? high - window : low;
        CL_TRY(read_records(seen, first, last, error));
    }
    cluster_answered(seen->kafka);
    return CHANGELOG_OK;
}

/*
 * A consumer of committed records reaches the claim only when everything before it is decided, so
 * the position that it has seen by then is the final one.
 */
static changelog_status claim(survey *seen, topic *store, author *self, changelog_error *error)
{
    CL_TRY(read_tail(seen, TO_THE_END, error));
    if (self->has_claimed && seen->last_instance && seen->last_instance != self->instance)
        return producer_fail_replaced(error);
    CL_TRY(producer_fence(store->owner, error));
    CL_TRY(write_record(store, self, KEY_CLAIM, (position){0}, error));
    self->has_claimed = true;
    return read_tail(seen, store->last_offset, error);
}

changelog_status position_claim(topic *store, author *self, position *stored, bool *found,
                                changelog_error *error)
{
    cluster *kafka = store->owner->kafka;
    survey seen = {.store = store, .self = self, .kafka = kafka};

    CL_TRY(cluster_connect(kafka, RD_KAFKA_CONSUMER,
                           settings_make(kafka->settings, RD_KAFKA_CONSUMER), &seen.client, error));
    seen.handle = allocated(rd_kafka_topic_new(seen.client, store->name, NULL));

    changelog_status result = claim(&seen, store, self, error);
    rd_kafka_topic_destroy(seen.handle);
    rd_kafka_destroy(seen.client);
    *stored = seen.last_position;
    *found = seen.found;
    return result;
}
