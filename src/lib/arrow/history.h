/* From changes to rows in history form. */
#ifndef CL_ARROW_HISTORY_H
#define CL_ARROW_HISTORY_H

#include "lib/arrow/records.h"

/* Resets `scratch`. */
changelog_status cl_history_append(cl_records *records, cl_run run, cl_arena *scratch,
                                   changelog_error *error);

#endif
