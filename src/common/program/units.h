/* Sizes, durations and counts, as people read them. */
#ifndef PROGRAM_UNITS_H
#define PROGRAM_UNITS_H

#include <stdbool.h>
#include <stdint.h>

#define MICROS_PER_SECOND INT64_C(1000000)

/* Returned by value, so that it can be an argument of a format. */
typedef struct short_text {
    char text[48];
} short_text;

short_text size_text(int64_t bytes);
short_text duration_text(int64_t micros);
short_text time_text(int64_t micros);
short_text lsn_text(uint64_t lsn);
/* Such as "1 row" or "2 rows". */
short_text count_text(uint64_t count, const char *noun);

#endif
