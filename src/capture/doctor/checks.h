/* The doctor's checks, and how they report. */
#ifndef CAPTURE_DOCTOR_CHECKS_H
#define CAPTURE_DOCTOR_CHECKS_H

#include "capture/doctor/doctor.h"

changelog_status check_settings(checkup *doctor, changelog_error *error);
changelog_status check_plugin(checkup *doctor, changelog_error *error);
changelog_status check_slots(checkup *doctor, changelog_error *error);
void check_tables(checkup *doctor);
changelog_status check_repairs(checkup *doctor, changelog_error *error);

void finding(checkup *doctor, finding_part severity, const char *format, ...) CL_PRINTF(3);
void finding_explain(const checkup *doctor, const char *text);
/* Reports a statement. In `form`, %I takes a name, and %s takes SQL. */
void finding_fix(const checkup *doctor, const char *form, ...);
/* Reports what gives a setting this value, which is SQL, wherever its present one comes from. */
changelog_status finding_fix_setting(const checkup *doctor, const char *name, const char *value,
                                     changelog_error *error);

#endif
