/* Turns a change into its messages: topic, key, value and headers. */
#ifndef KAFKA_MESSAGES_H
#define KAFKA_MESSAGES_H

#include "debezium/envelope.h"
#include "topics.h"

/* What was worked out for the description that used this slot last. */
typedef struct table_slot {
    row_writer rows;
    topic *destination;
} table_slot;

/* Set `topics` and `source`; the rest begins as zeros. */
typedef struct composer {
    topic_set *topics;
    envelope_source source;
    table_slot slots[251]; /* by table id; a prime, because ids rise in even steps */
    row_writer described;  /* for DDL changes */
    cl_buffer key, old_key, value, rescued, header;
} composer;

changelog_status messages_send(composer *writer, changelog_change change, changelog_error *error);
void messages_free(composer *writer);

#endif
