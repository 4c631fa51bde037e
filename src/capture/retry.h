/* Trying again after a failure, with the cause in a file that status shows meanwhile. */
#ifndef CAPTURE_RETRY_H
#define CAPTURE_RETRY_H

#include "common/program/backoff.h"

typedef struct retries {
    const char *log;
    backoff pauses;
    bool cause_stored;
} retries;

/* With `limited`, it gives up after a while. It removes the cause that another process has left. */
void retry_begin(retries *tries, const char *log, bool limited);
/* Says why, and waits longer each time. Returns false to give up. */
bool retry_pause(retries *tries, const changelog_error *failure);
/* Work is going on again, so status has nothing to show. The pauses keep growing. */
void retry_resumed(retries *tries);
/* Work has been finished, so the next failure is a new one. */
void retry_progressed(retries *tries);

/* For status: false if capture is not trying again. */
bool retry_cause_read(const char *log, changelog_error *cause);

#endif
