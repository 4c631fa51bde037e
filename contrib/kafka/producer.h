/* A transactional producer. After any failure it can only be closed. */
#ifndef KAFKA_PRODUCER_H
#define KAFKA_PRODUCER_H

#include "cluster.h"
#include "sink/debezium/messages.h"

typedef struct topic {
    char *name;
    char *subject; /* what it carries, for people: table public.orders */
    rd_kafka_topic_t *handle;
    struct producer *owner;
    bool is_single;      /* everything goes to partition 0 */
    int64_t last_offset; /* of the latest message that was delivered */
} topic;

typedef struct message {
    topic *destination;
    const cl_buffer *key;        /* empty for none; such messages keep their order in partition 0 */
    const cl_buffer *value;      /* NULL for a tombstone */
    rd_kafka_headers_t *headers; /* or NULL; producer_send takes them over */
} message;

/* The message that a transaction failed on. */
typedef struct rejection {
    rd_kafka_resp_err_t code;
    const topic *destination;
    size_t size;
    char position[48];
} rejection;

typedef struct producer {
    cluster *kafka;
    rd_kafka_t *client;
    int64_t timeout_ms;
    int64_t began_at; /* of the open transaction; 0 without one */
    rejection rejected;
    bool holds_earlier; /* set by the caller: the transaction holds whole source transactions */
    bool can_salvage;   /* they failed only because a later one was too large */
} producer;

/* Connects without touching any transaction. `sender` begins as all zeros, and must not move. */
changelog_status producer_open(producer *sender, cluster *kafka, changelog_error *error);
/* Ends the transaction of any earlier instance, and locks that instance out. */
changelog_status producer_fence(producer *sender, changelog_error *error);
/* Begins a transaction if none is open, and waits while the queue is full. */
changelog_status producer_send(producer *sender, message next, changelog_error *error);
changelog_status producer_commit(producer *sender, changelog_error *error);
/* Withdraws what is not committed. Afterwards the topics may be freed, and then the producer. */
void producer_abandon(producer *sender);
void producer_close(producer *sender);

/* The error for an instance that another has taken over from. */
changelog_status producer_fail_replaced(changelog_error *error);

#endif
