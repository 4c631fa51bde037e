/* The position, which is kept in a topic and written in the same transaction as the changes. */
#ifndef KAFKA_POSITION_H
#define KAFKA_POSITION_H

#include "producer.h"

typedef struct position {
    uint64_t lsn;      /* all transactions up to this one are in Kafka */
    uint64_t part_lsn; /* if not 0, so are this one's changes before part_seq */
    uint64_t part_seq;
} position;

/* Who writes positions: one run of the program, on a log of one database. */
typedef struct author {
    uint64_t instance;
    cl_buffer source;
    bool has_claimed;
} author;

/*
 * Locks out other instances, and reads the position. It refuses, before it disturbs anyone, if the
 * topic belongs to another database, or if another instance has taken over from this one.
 */
changelog_status position_claim(topic *store, author *self, position *stored, bool *found,
                                changelog_error *error);
/* Adds a position to the open transaction, and commits that. */
changelog_status position_write(topic *store, const author *self, position reached,
                                changelog_error *error);

#endif
