/* Checks whether capture can run on a database, and says what would fix each finding. */
#ifndef CAPTURE_DOCTOR_H
#define CAPTURE_DOCTOR_H

#include "capture/admin/subject.h"

/* A finding is one line with a severity, and then any explanations and statements. */
typedef enum finding_part {
    SEVERITY_OK,
    SEVERITY_NOTE,    /* a choice that is worth knowing about */
    SEVERITY_WARNING, /* capture works, but something is at risk */
    SEVERITY_ERROR,   /* capture will not work */
    FINDING_EXPLANATION,
    FINDING_STATEMENT, /* SQL on one line, without the semicolon */
    FINDING_COMMAND    /* for a shell */
} finding_part;

/* Set the first group, and leave the rest zero. */
typedef struct checkup {
    subject about;
    void (*report)(finding_part part, const char *text);
    bool for_terminal; /* escape whatever in a statement's names could act on one */

    unsigned findings[SEVERITY_ERROR + 1];
    char role[DATABASE_NAME_SIZE];
    bool superuser;
    bool standby;
    bool plugin_missing;
    bool can_snapshot; /* the subject's channel is prepared */
} checkup;

/* Runs the checks in the order in which their findings must be fixed. Fails if it cannot look. */
changelog_status doctor_examine(checkup *doctor, changelog_error *error);

#endif
