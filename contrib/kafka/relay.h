/* The sink that writes to Kafka. It decides where Kafka's transactions end. */
#ifndef KAFKA_RELAY_H
#define KAFKA_RELAY_H

#include "position.h"
#include "sink/debezium/messages.h"
#include "topics.h"

/* Set `chosen` and the subscription in `base`, and leave the rest zero. */
typedef struct relay {
    sink base;
    options chosen;

    cluster kafka;
    author self;
    cl_buffer database;
    uint64_t careful_until; /* up to this LSN, each source transaction is committed alone */

    /* Of one attempt. */
    producer sender;
    topic_set topics;
    topic *store;
    message_writer writer;
    position stored;  /* in Kafka */
    uint64_t current; /* the LSN of the latest source transaction that was begun */
    unsigned outages; /* as counted at the last commit */
    unsigned changes;
} relay;

/* Sends from the position that Kafka holds, until it cannot or need not go on. */
changelog_status relay_run(relay *run, changelog_error *error);
void relay_free(relay *run);

#endif
