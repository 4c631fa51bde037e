/* Lengths of time, as people type them. A failure's message is a clause that says why. */
#ifndef CL_DURATION_H
#define CL_DURATION_H

#include "common/error.h"

/* The message for a capital M, which the lake tells apart from other mistakes. */
#define CL_AMBIGUOUS_UNIT                                                                          \
    "M may mean minutes or months, and months vary in length; write the time with its unit, as "   \
    "in 6min or 180d"

/* Such as `500ms`, `1.5h`, `1h30m` or `2 weeks`. Only `0` needs no unit. */
changelog_status cl_duration_parse(const char *text, int64_t *micros, changelog_error *error);
/* Reads a duration with units at the beginning of a longer text, and moves `*at` past it. */
changelog_status cl_duration_take(const char **at, int64_t *micros, changelog_error *error);

#endif
