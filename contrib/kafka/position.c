#include "position.h"

#include <inttypes.h>
#include <stdio.h>

#include "report.h"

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

static outcome write_record(topic *store, const author *self, const char *name, position reached)
{
    cl_buffer key = {0}, value = {0};

    text_add(&key, name);
    text_format(&value, "1 %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s", self->instance,
                reached.lsn, reached.part_lsn, reached.part_seq, self->source.text);

    outcome result = producer_send(store->owner, (message){store, &key, &value, NULL});
    cl_buffer_free(&key);
    cl_buffer_free(&value);
    return result == DONE ? producer_commit(store->owner) : result;
}

outcome position_commit(topic *store, const author *self, position reached)
{
    return write_record(store, self, KEY_POSITION, reached);
}

static outcome take_text(survey *seen, const char *text, bool is_position)
{
    position read;
    int source_at = 0;

    sscanf(text, "1 %" SCNu64 " %" SCNu64 " %" SCNu64 " %" SCNu64 " %n", &seen->last_instance,
           &read.lsn, &read.part_lsn, &read.part_seq, &source_at);
    if (source_at == 0) {
        notice_error("the topic %s holds a record that this version did not write",
                     seen->store->name);
        notice_hint("Use the changelog-kafka that wrote it, or another --topic-prefix.");
        return FAILED;
    }
    if (strcmp(text + source_at, seen->self->source.text) != 0) {
        notice_error("this topic prefix belongs to the system and database \"%s\", but the log is "
                     "of \"%s\"",
                     text + source_at, seen->self->source.text);
        notice_hint(
            "Use another --topic-prefix, or delete the topic %s to give this one to the log.",
            seen->store->name);
        return FAILED;
    }
    if (is_position) {
        seen->last_position = read;
        seen->found = true;
    }
    return DONE;
}

static outcome take_record(survey *seen, const rd_kafka_message_t *record)
{
    cl_buffer text = {0};

    text_add_bytes(&text, record->payload, record->len);

    outcome result = take_text(seen, text_string(&text),
                               record->key_len == strlen(KEY_POSITION) &&
                                   memcmp(record->key, KEY_POSITION, record->key_len) == 0);
    cl_buffer_free(&text);
    return result;
}

static outcome wait_or_fail(survey *seen, rd_kafka_resp_err_t code)
{
    if (error_is_passing(code))
        return cluster_wait(seen->kafka, seen->client);
    return cluster_failure("read the position from Kafka", code, NULL);
}

static outcome read_records(survey *seen, int64_t first, int64_t last)
{
    outcome result = DONE;
    bool ended = false;

    if (rd_kafka_consume_start(seen->handle, 0, first) != 0)
        return cluster_failure("read the position from Kafka", rd_kafka_last_error(), NULL);
    while (result == DONE && !ended) {
        rd_kafka_message_t *record = rd_kafka_consume(seen->handle, 0, SLICE_MS);

        if (!record) {
            result = cluster_wait(seen->kafka, seen->client);
            continue;
        }
        if (record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
            ended = last == TO_THE_END;
        } else if (record->err) {
            result = wait_or_fail(seen, record->err);
        } else {
            result = take_record(seen, record);
            ended = last != TO_THE_END && record->offset >= last;
        }
        rd_kafka_message_destroy(record);
    }
    rd_kafka_consume_stop(seen->handle, 0);
    return result;
}

/* Reads ever longer tails of the topic, until one holds a position. */
static outcome read_tail(survey *seen, int64_t last)
{
    int64_t low, high;
    rd_kafka_resp_err_t code;
    outcome result = DONE;

    while ((code = rd_kafka_query_watermark_offsets(seen->client, seen->store->name, 0, &low, &high,
                                                    SLICE_MS)))
        if ((result = wait_or_fail(seen, code)) != DONE)
            return result;
    if (last != TO_THE_END)
        high = last + 1;
    seen->found = false;
    for (int64_t window = FIRST_WINDOW, first = high; result == DONE && !seen->found && first > low;
         window *= 16) {
        first = high - window > low ? high - window : low;
        result = read_records(seen, first, last);
    }
    if (result == DONE)
        cluster_answered(seen->kafka);
    return result;
}

/*
 * A consumer of committed records reaches the claim only when everything before it is decided, so
 * the position that it has seen by then is the final one.
 */
static outcome claim(survey *seen, topic *store, author *self)
{
    outcome result = read_tail(seen, TO_THE_END);

    if (result != DONE)
        return result;
    if (self->has_claimed && seen->last_instance && seen->last_instance != self->instance)
        return producer_report_replaced();
    if ((result = producer_fence(store->owner)) != DONE ||
        (result = write_record(store, self, KEY_CLAIM, (position){0})) != DONE)
        return result;
    self->has_claimed = true;
    return read_tail(seen, store->last_offset);
}

outcome position_claim(topic *store, author *self, position *stored, bool *found)
{
    cluster *kafka = store->owner->kafka;
    survey seen = {.store = store, .self = self, .kafka = kafka};

    seen.client = cluster_connect(kafka, RD_KAFKA_CONSUMER,
                                  settings_make(kafka->settings, RD_KAFKA_CONSUMER));
    if (!seen.client)
        return FAILED;
    seen.handle = allocated(rd_kafka_topic_new(seen.client, store->name, NULL));

    outcome result = claim(&seen, store, self);
    rd_kafka_topic_destroy(seen.handle);
    rd_kafka_destroy(seen.client);
    *stored = seen.last_position;
    *found = seen.found;
    return result;
}
