/* The checks of `changelog doctor`, and how they report. */
#ifndef CLI_OPS_DOCTOR_H
#define CLI_OPS_DOCTOR_H

#include "ops/target.h"

typedef enum severity {
    SEVERITY_OK,
    SEVERITY_NOTE,    /* a choice that is worth knowing about */
    SEVERITY_WARNING, /* capture works, but something is at risk */
    SEVERITY_ERROR,   /* capture will not work */
    SEVERITIES
} severity;

typedef struct checkup {
    target subject;
    problem failure;
    unsigned findings[SEVERITIES];

    const char *role;
    bool superuser;
    bool standby;
    bool plugin_missing;
    cl_buffer schema; /* of the extension's functions; empty if they cannot be called */
} checkup;

/* Each returns false if it could not look, with the reason in `failure`. */
bool check_settings(checkup *doctor);
bool check_plugin(checkup *doctor);
bool check_slots(checkup *doctor);
bool check_tables(checkup *doctor);

/* Prints a finding. Its explanation and its statements follow. */
void finding(checkup *doctor, severity level, const char *format, ...) CL_PRINTF(3);
void finding_explain(const char *text);
/* Prints a statement on one line. In `form`, %I takes a name, and %s takes SQL. */
void finding_fix(const char *form, ...);
/* Prints what gives a setting this value, which is SQL, wherever its present one comes from. */
bool finding_fix_setting(checkup *doctor, const char *name, const char *value);

#endif
