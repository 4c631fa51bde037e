/* The doctor's checks, and how they report. */
#ifndef CAPTURE_DOCTOR_CHECKS_H
#define CAPTURE_DOCTOR_CHECKS_H

#include "capture/doctor/doctor.h"

/* Conditions on the table `c`. */
#define HAS_IDENTITY_INDEX_SQL                                                                     \
    "EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate "         \
    " AND CASE c.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END)"
/* The server refuses updates if a publication leaves out a column of the identity. */
#define CAN_BE_FULL_SQL                                                                            \
    "NOT EXISTS (SELECT FROM pg_publication_rel AS p WHERE to_jsonb(p) ->> 'prattrs' IS NOT NULL " \
    " AND (prrelid = c.oid OR prrelid IN (SELECT relid FROM pg_partition_ancestors(c.oid)))) "     \
    "AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' "      \
    " AND current_setting('server_version_num')::int >= 180000)"

changelog_status check_settings(checkup *doctor, changelog_error *error);
changelog_status check_plugin(checkup *doctor, changelog_error *error);
/* For pgoutput, and to offer that where the plugin is missing. */
changelog_status check_publications(checkup *doctor, changelog_error *error);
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
