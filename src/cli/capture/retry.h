/* Trying again after a failure: the pauses, and the cause, which status shows meanwhile. */
#ifndef CLI_CAPTURE_RETRY_H
#define CLI_CAPTURE_RETRY_H

#include "server/problem.h"

typedef struct retries {
    const char *log;
    bool limited;     /* give up after a while, as --once does */
    int64_t pause_ms; /* 0 if there was no failure since the last progress */
    int64_t since_ms;
    int64_t reported_ms;
    changelog_error reported;
    bool cause_stored;
} retries;

/* Also removes the cause that another process has left. */
void retry_begin(retries *tries, const char *log, bool limited);
/* Says why, and waits longer each time. Returns false to give up. */
bool retry_pause(retries *tries, const problem *failure);
/* Work is going on again, so status has nothing to show. The pauses keep growing. */
void retry_resumed(retries *tries);
/* Work has been finished, so the next failure is a new one. */
void retry_progressed(retries *tries);

/* For status: false if capture is not trying again. */
bool retry_cause_read(const char *log, problem *cause);

#endif
