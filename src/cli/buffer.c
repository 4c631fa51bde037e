#include "buffer.h"

#include <stdio.h>
#include <stdlib.h>

#include "output.h"

enum { SMALLEST_CAPACITY = 256, LONGEST_STAMP = 40 };

void *allocated(void *pointer)
{
    if (pointer != NULL)
        return pointer;
    /* report_error would need memory. */
    output_flush();
    fputs(PROGRAM_NAME ": error: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

char *buffer_reserve(buffer *text, size_t size)
{
    if (text->capacity - text->size <= size) {
        size_t capacity = text->size + size + text->capacity / 2 + SMALLEST_CAPACITY;

        text->data = allocated(capacity > size ? realloc(text->data, capacity) : NULL);
        text->capacity = capacity;
    }
    return text->data + text->size;
}

void buffer_vformat(buffer *text, const char *format, va_list arguments)
{
    va_list again;
    char *end = buffer_reserve(text, 0);
    size_t room = text->capacity - text->size;

    va_copy(again, arguments);
    int length = vsnprintf(end, room, format, arguments);
    if (length > 0) {
        if ((size_t)length >= room)
            vsnprintf(buffer_reserve(text, (size_t)length), (size_t)length + 1, format, again);
        text->size += (size_t)length;
    }
    va_end(again);
}

void buffer_format(buffer *text, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    buffer_vformat(text, format, arguments);
    va_end(arguments);
}

void buffer_add_lsn(buffer *text, uint64_t lsn)
{
    char *end = buffer_reserve(text, LONGEST_STAMP);

    text->size += changelog_lsn_text(lsn, end, LONGEST_STAMP);
}

void buffer_add_time(buffer *text, int64_t micros)
{
    char *end = buffer_reserve(text, LONGEST_STAMP);

    text->size += changelog_time_text(micros, end, LONGEST_STAMP);
}

void buffer_set_value(buffer *text, changelog_value value)
{
    text->size = 0;
    buffer_reserve(text, 0);

    size_t length = changelog_value_text(value, text->data, text->capacity);
    if (length >= text->capacity)
        changelog_value_text(value, buffer_reserve(text, length), length + 1);
    text->size = length;
}

const char *buffer_string(buffer *text)
{
    *buffer_reserve(text, 0) = '\0';
    return text->data;
}

void buffer_free(buffer *text)
{
    free(text->data);
    *text = (buffer){0};
}
