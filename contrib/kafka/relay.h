/* Reads the log and decides where Kafka's transactions end. */
#ifndef KAFKA_RELAY_H
#define KAFKA_RELAY_H

#include "position.h"
#include "subscription.h"

/* What lasts from one attempt to the next. */
typedef struct relay {
    const options *chosen;
    subscription feed;
    cluster kafka;
    author self;
    uint64_t careful_until; /* up to this LSN, each source transaction is committed alone */
} relay;

/* Connects, and sends from the position that Kafka holds until it cannot or need not go on. */
outcome relay_attempt(relay *run);

#endif
