/* Growing text, and allocation that ends the command when memory runs out. */
#ifndef CLI_BUFFER_H
#define CLI_BUFFER_H

#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include "changelog.h"

/* Begins each message. Another program that is built with these files defines its own. */
#ifndef PROGRAM_NAME
#define PROGRAM_NAME "changelog"
#endif

#define lengthof(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

/* All zeros is an empty buffer. `data` ends in a NUL only after buffer_string. */
typedef struct buffer {
    char *data;
    size_t size;
    size_t capacity;
} buffer;

/* Returns the result of an allocation, or exits if it is NULL. */
void *allocated(void *pointer);

/* Makes room for `size` more bytes and a NUL, and returns where they go. */
char *buffer_reserve(buffer *text, size_t size);
void buffer_format(buffer *text, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vformat(buffer *text, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
void buffer_add_lsn(buffer *text, uint64_t lsn);
void buffer_add_time(buffer *text, int64_t micros);
/* Replaces the contents with a value's text form, followed by a NUL. */
void buffer_set_value(buffer *text, changelog_value value);
const char *buffer_string(buffer *text);
void buffer_free(buffer *text);

static inline void buffer_add_bytes(buffer *text, const char *bytes, size_t size)
{
    if (size == 0)
        return;
    memcpy(buffer_reserve(text, size), bytes, size);
    text->size += size;
}

static inline void buffer_add(buffer *text, const char *string)
{
    buffer_add_bytes(text, string, strlen(string));
}

static inline void buffer_add_char(buffer *text, char byte)
{
    buffer_add_bytes(text, &byte, 1);
}

#endif
