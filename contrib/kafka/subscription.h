/*
 * Our subscriber in the log. Kafka holds the position that counts; the subscriber follows it, so
 * that retention keeps what is still to be sent. An instance that we have fenced may hold the
 * subscriber for any time, so we read without it, and take it when it comes free.
 *
 * Functions that give false or NULL have reported why.
 */
#ifndef KAFKA_SUBSCRIPTION_H
#define KAFKA_SUBSCRIPTION_H

#include "options.h"

/* All zeros can be closed. */
typedef struct subscription {
    const options *chosen;
    changelog_subscriber *held; /* NULL while another process has it */
    changelog_log *state;       /* as at the start */
    const changelog_subscriber_state *own;
} subscription;

bool subscription_open(subscription *feed, const options *chosen);
void subscription_close(subscription *feed);

/* Reports an error of the library's. */
void subscription_report(const changelog_error *error);

/* A reader of what comes after `lsn`, with the subscriber's filters. */
changelog_reader *subscription_read(subscription *feed, uint64_t lsn);
/* Records that Kafka has everything up to `lsn`, and nothing later. */
bool subscription_follow(subscription *feed, uint64_t lsn);

#endif
