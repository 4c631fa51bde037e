/* Turns a log's transactions into the body of an answer, a piece at a time. */
#ifndef SERVE_FEED_H
#define SERVE_FEED_H

#include "common/point.h"
#include "compose/composer.h"

typedef enum feed_format { FEED_JSONL, FEED_SSE, FEED_FRAMES } feed_format;

/* Zeroed can be freed. Set the first group. It must not be moved once it has been read. */
typedef struct feed {
    changelog_reader *reader;
    feed_format format;
    unsigned json_flags;
    bool hides_options; /* capture's options name tables and columns */
    bool only_counts;
    uint64_t limit;    /* it ends with the transaction that brings so many changes */
    uint64_t until;    /* and with this position */
    cl_point resume;   /* the changes of its first transaction up to here are left out */
    uint64_t position; /* all transactions up to here are whole in the body */

    cl_buffer out;
    uint64_t changes;
    const changelog_transaction *txn; /* while it is within one */
    bool has_open_event;
    uint64_t event_seq;
    uint64_t told; /* the latest position that the body names */
    composer frames;
    bool has_frames;
} feed;

/*
 * Appends to `out` until that has about `size` bytes, and then gives CHANGELOG_OK. It gives
 * CHANGELOG_AGAIN at the log's end, and CHANGELOG_END at the feed's own.
 */
changelog_status feed_read(feed *self, size_t size, changelog_error *error);
/* Between transactions, says the position where the format can, also if filters left nothing. */
void feed_tell_position(feed *self);
void feed_free(feed *self);

#endif
