/* Gathers the state of a slot, its log and its subscribers, and judges it. */
#ifndef CAPTURE_STATUS_H
#define CAPTURE_STATUS_H

#include "capture/admin/subject.h"
#include "capture/repair/report.h"

/* Those of the slot come first. */
typedef enum status_limit {
    MAX_LAG,
    MAX_LAG_BYTES,
    MAX_RETAINED,
    MIN_ROOM,
    MAX_LOG_SIZE,
    MAX_SUBSCRIBER_LAG,
    MAX_SUBSCRIBER_LAG_BYTES,
    LIMITS
} status_limit;

typedef struct threshold {
    const char *option; /* that has set it, or NULL */
    int64_t amount;
} threshold;

static inline bool limit_is_duration(status_limit limit)
{
    return limit == MAX_LAG || limit == MAX_SUBSCRIBER_LAG;
}

/* Set the first group, and leave the rest zero. */
typedef struct status_report {
    subject about;
    bool log_only;
    bool require_active;
    threshold limits[LIMITS];

    bool reached; /* the server answered, so `slot` is filled in */
    slot_state slot;
    int64_t lag_micros; /* an upper bound, or UNKNOWN_AMOUNT */
    bool gap;           /* the slot has moved past the log's end */
    bool retrying;      /* capture runs, and has not got past a failure */
    repair_report repairs;
    changelog_error *problems;
    size_t problem_count;
} status_report;

/* A log or server that cannot be read is one more problem: monitors need the rest most then. */
void status_examine(status_report *status);
/* The place for one more problem. */
changelog_error *status_add_problem(status_report *status);
void status_report_free(status_report *status);

#endif
