/* Trying again after transient failures, with pauses that double. */
#ifndef PROGRAM_BACKOFF_H
#define PROGRAM_BACKOFF_H

#include "common/error.h"

/* Set the first three fields, and leave the others zero. */
typedef struct backoff {
    int64_t shortest_ms;
    int64_t longest_ms;
    int64_t patience_ms; /* give up when the failures have lasted this long; 0 for never */

    int64_t pause_ms; /* 0 if nothing has failed since the last progress */
    int64_t since_ms;
    int64_t warned_ms;
    changelog_error warned;
} backoff;

/* Counts a failure. False if it is not transient, or if patience has run out. */
bool backoff_may_retry(backoff *tries, const changelog_error *failure);
/* Warns of the failure when it is new, and otherwise once a minute. Returns whether it did. */
bool backoff_warn(backoff *tries, const changelog_error *failure);
/* Sleeps, unless a stop is requested. */
void backoff_pause(backoff *tries);
/* Work has been finished, so the next failure starts from the shortest pause. */
void backoff_reset(backoff *tries);

#endif
