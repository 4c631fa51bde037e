/* Compares the rows that a log implies with the live tables, at one position. */
#ifndef CAPTURE_VERIFY_H
#define CAPTURE_VERIFY_H

#include "capture/admin/changes.h"
#include "capture/admin/subject.h"
#include "capture/verify/comparison.h"
#include "state/held_copy.h"

/* Set the first group, and leave the rest zero. */
typedef struct verification {
    subject about;
    char **names; /* of the tables to verify, ending in NULL; none for all */
    int64_t most_keys;
    int64_t memory;
    void (*report)(const char *lines); /* gets each table's verdict, safe to print */
    held_copy target;                  /* to compare instead of the log; zeroed for none */

    replica copy;
    cl_arena lists, row;
    changelog_reader *filtered; /* holds the filters of the target, or is NULL */
    change_visit replay;        /* `until` becomes the position of the comparison */
    char slot_copy[SLOT_NAME_SIZE];
    uint64_t verdicts[VERDICTS];
} verification;

/* A table that differs, or cannot be read, is a verdict and no failure. */
changelog_status verify_log(verification *run, changelog_error *error);
void verification_free(verification *run);

/* With a target, the first step. */
changelog_status verify_seed(verification *run, changelog_error *error);
/* The last step. The replica and the connection's transaction must be at one position. */
changelog_status verify_tables(verification *run, changelog_error *error);

#endif
