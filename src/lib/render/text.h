/* Values as PostgreSQL prints them. Nothing here depends on the locale. */
#ifndef CL_TEXT_H
#define CL_TEXT_H

#include "common/bounded_text.h"
#include "lib/objects.h"

/* What `put` writes, NUL-terminated in the arena. The data is NULL when out of memory. */
cl_span cl_render(cl_arena *arena, void (*put)(cl_text *out, const void *subject),
                  const void *subject);

static inline uint64_t cl_magnitude(int64_t number)
{
    return number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
}

/* With zeros in front to make at least `width` digits. */
void cl_put_digits(cl_text *out, uint64_t number, size_t width);
void cl_put_int(cl_text *out, int64_t number);
void cl_put_hex(cl_text *out, cl_span bytes);
void cl_put_lsn(cl_text *out, uint64_t lsn);
void cl_put_value(cl_text *out, changelog_value value);

/* The shortest text that reads back as the same bits. */
void cl_put_float(cl_text *out, changelog_kind kind, int64_t bits);

void cl_put_date(cl_text *out, int64_t days);
void cl_put_time(cl_text *out, uint64_t micros);
void cl_put_zone(cl_text *out, int64_t seconds_east);
void cl_put_timestamp(cl_text *out, int64_t micros, bool with_zone);
/* RFC 3339 for the years 1 to 9999, and otherwise as cl_put_timestamp. */
void cl_put_iso_timestamp(cl_text *out, int64_t micros, bool with_zone);
void cl_put_interval(cl_text *out, int64_t months, int64_t days, int64_t micros);

#endif
