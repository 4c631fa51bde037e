/* Lengths of time, as people type them. A failure's message is a clause that says why. */
#ifndef CL_DURATION_H
#define CL_DURATION_H

#include "common/error.h"

/* Such as `90s`, `1h30m` or `2 days`. */
changelog_status cl_duration_parse(const char *text, int64_t *micros, changelog_error *error);
/* The same at the beginning of a longer text. It moves `*at` past the duration. */
changelog_status cl_duration_take(const char **at, int64_t *micros, changelog_error *error);

#endif
