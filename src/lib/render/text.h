/* Values as PostgreSQL prints them. Nothing here depends on the locale. */
#ifndef CL_TEXT_H
#define CL_TEXT_H

#include "lib/objects.h"

/* A caller's buffer. `size` keeps counting when the text no longer fits. */
typedef struct cl_text {
    char *data;
    size_t capacity;
    size_t size;
} cl_text;

static inline void cl_put_bytes(cl_text *out, const void *bytes, size_t size)
{
    if (out->size + size < out->capacity)
        memcpy(out->data + out->size, bytes, size);
    else if (out->size < out->capacity)
        memcpy(out->data + out->size, bytes, out->capacity - out->size);
    out->size += size;
}

static inline void cl_put_char(cl_text *out, char character)
{
    if (out->size < out->capacity)
        out->data[out->size] = character;
    out->size++;
}

static inline void cl_put(cl_text *out, const char *text)
{
    cl_put_bytes(out, text, strlen(text));
}

/* Adds the NUL, and returns the length of the whole text. */
static inline size_t cl_text_end(cl_text *out)
{
    if (out->capacity)
        out->data[CL_MIN(out->size, out->capacity - 1)] = '\0';
    return out->size;
}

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
