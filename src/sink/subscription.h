/* A sink's subscriber in the log: its filters and its position. */
#ifndef SINK_SUBSCRIPTION_H
#define SINK_SUBSCRIPTION_H

#include "common/selection.h"
#include "sink/filters.h"

/* Set the first three fields, and leave the others zero. */
typedef struct subscription {
    const char *log;
    const char *name;
    filters filters; /* as the user gave them */

    changelog_subscriber *held;             /* NULL while another process has it */
    changelog_log *state;                   /* only if another process had it at the start */
    const changelog_subscriber_state *seen; /* its entry in `state` */
    uint64_t remote_position; /* if the log is a URL: how far this process has come; 0 at first */
    uint64_t remote_stored;   /* and how far the server knows that */
} subscription;

/* As changelog_subscriber_open. A subscriber that this creates gets the filters. */
changelog_status subscription_take(subscription *own, unsigned flags, changelog_error *error);
/*
 * Takes or creates the subscriber. One that exists must have each given filter already, because
 * what a filter drops is passed for good.
 *
 * An instance of a sink that has been locked out of its destination may hold the subscriber for any
 * time. With `may_be_in_use`, its successor reads without it, and takes it when it comes free.
 */
changelog_status subscription_open(subscription *own, bool may_be_in_use, changelog_error *error);
changelog_status subscription_remove(subscription *own, changelog_error *error);
void subscription_free(subscription *own);

uint64_t subscription_position(const subscription *own);
/* Moves the subscriber forwards or back, unless another process still has it. */
changelog_status subscription_store(subscription *own, uint64_t position, changelog_error *error);
/* Makes a reader read the log with the stored filters, from the subscriber's position or later. */
changelog_status subscription_read(const subscription *own, changelog_reader *reader,
                                   uint64_t position, unsigned flags, changelog_error *error);
/*
 * For a sink that must see a table enter or leave its filters: takes those of tables away from a
 * reader that has not begun. They live as long as the reader.
 */
cl_selection subscription_take_tables(changelog_reader *reader);

#endif
