/* What `changelog status` has found, and its three forms. */
#ifndef CLI_OPS_STATUS_H
#define CLI_OPS_STATUS_H

#include "ops/target.h"

typedef struct status_report {
    target subject;
    bool log_only;
    bool reached; /* the server answered, so `slot` is filled in */
    slot_state slot;
    int64_t lag_micros; /* an upper bound, or UNKNOWN_AMOUNT */
    bool gap;           /* the slot has moved past the log's end */
    bool retrying;      /* capture runs, and has not got past a failure */
    problem *problems;
    size_t problem_count;
} status_report;

void status_print_text(const status_report *status);
void status_print_json(const status_report *status);
void status_print_prometheus(const status_report *status);

#endif
