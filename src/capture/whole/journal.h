/*
 * The changes to the kept rows that their database does not have yet. It is synced before the log,
 * so it has at least the log's transactions, and opening it cuts off any others.
 */
#ifndef WHOLE_JOURNAL_H
#define WHOLE_JOURNAL_H

#include "capture/folder.h"

/* Zeroed is closed. */
typedef struct journal {
    capture_file name;
    FILE *file;
    uint64_t size;     /* of the file */
    uint64_t reached;  /* the position of the last whole transaction */
    cl_buffer entries; /* not yet written; append whole entries, and then call journal_wrote */

    size_t whole;     /* how many of those bytes are of whole transactions */
    uint64_t written; /* the position that the file has reached */
    bool unsynced;
} journal;

typedef struct journal_range {
    uint64_t after;
    uint64_t through;
} journal_range;

typedef changelog_status journal_replayer(void *context, cl_span entries, changelog_error *error);
/* Opens or creates it, and replays the transactions in a range of positions. */
changelog_status journal_open(journal *self, capture_file name, journal_range range,
                              journal_replayer *replay, void *context, changelog_error *error);
void journal_close(journal *self);

changelog_status journal_wrote(journal *self, changelog_error *error);
/* Ends a transaction. */
void journal_commit(journal *self, uint64_t position);
/* Makes the whole transactions durable. */
changelog_status journal_sync(journal *self, changelog_error *error);
/* Only after a sync, and between transactions. */
changelog_status journal_clear(journal *self, changelog_error *error);

#endif
