/* Text in a cl_buffer, and allocation, for programs: both end the process when memory runs out. */
#ifndef PROGRAM_TEXT_H
#define PROGRAM_TEXT_H

#include <stdarg.h>

#include "common/error.h"
#include "common/json.h"
#include "common/memory.h"

/* Returns the result of an allocation, or exits if it is NULL. */
void *allocated(void *pointer);

/* Exits unless an allocation has succeeded. */
static inline void must_have_memory(bool succeeded)
{
    if (!succeeded)
        allocated(NULL);
}

/* Makes room for `size` more bytes and a NUL, and returns where they go. */
static inline char *text_reserve(cl_buffer *out, size_t size)
{
    char *end = (char *)cl_buffer_reserve(out, size);

    return end ? end : allocated(NULL);
}

static inline void text_add_bytes(cl_buffer *out, const char *bytes, size_t size)
{
    if (size == 0)
        return;
    memcpy(text_reserve(out, size), bytes, size);
    out->size += size;
}

static inline void text_add(cl_buffer *out, const char *string)
{
    text_add_bytes(out, string, strlen(string));
}

static inline void text_add_char(cl_buffer *out, char byte)
{
    text_add_bytes(out, &byte, 1);
}

void text_format(cl_buffer *out, const char *format, ...) CL_PRINTF(2);
void text_vformat(cl_buffer *out, const char *format, va_list arguments) CL_VPRINTF(2);
void text_add_lsn(cl_buffer *out, uint64_t lsn);
void text_add_time(cl_buffer *out, int64_t micros);
void text_add_json(cl_buffer *out, cl_span string, cl_json_style style);
/* A change as in JSON Lines, without the newline. `flags` are changelog_change_json's. */
void text_add_change(cl_buffer *out, changelog_change change, unsigned flags);
/* FNV-1a of the contents. Names of topics depend on it. */
uint64_t text_digest(const cl_buffer *text);
/* Replaces the contents with a value's text form, followed by a NUL. */
void text_set_value(cl_buffer *out, changelog_value value);
/* Puts a NUL after the contents, which otherwise have none, and returns them. */
const char *text_string(cl_buffer *out);
/* The same for a function that returns the buffer itself. */
cl_buffer text_finish(cl_buffer *out);

/* Copies a string, or "" for NULL, into an array, and cuts off what does not fit. */
#define TEXT_COPY(array, string) text_copy(array, sizeof(array), string)
void text_copy(char *array, size_t size, const char *string);

#endif
