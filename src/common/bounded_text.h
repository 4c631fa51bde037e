/* Writing into memory of a fixed size, as snprintf does. */
#ifndef CL_BOUNDED_TEXT_H
#define CL_BOUNDED_TEXT_H

#include "common/memory.h"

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

#endif
