#include "common/program/text.h"

#include <stdio.h>

#include "common/program/notice.h"
#include "common/program/units.h"

void *allocated(void *pointer)
{
    if (pointer == NULL)
        notice_out_of_memory();
    return pointer;
}

void text_vformat(cl_buffer *out, const char *format, va_list arguments)
{
    va_list again;
    char *end = text_reserve(out, 0);
    size_t room = out->capacity - out->size;

    va_copy(again, arguments);
    int length = vsnprintf(end, room, format, arguments);
    if (length > 0) {
        if ((size_t)length >= room)
            vsnprintf(text_reserve(out, (size_t)length), (size_t)length + 1, format, again);
        out->size += (size_t)length;
    }
    va_end(again);
}

void text_format(cl_buffer *out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    text_vformat(out, format, arguments);
    va_end(arguments);
}

void text_add_lsn(cl_buffer *out, uint64_t lsn)
{
    text_add(out, lsn_text(lsn).text);
}

void text_add_time(cl_buffer *out, int64_t micros)
{
    text_add(out, time_text(micros).text);
}

void text_add_json(cl_buffer *out, cl_span string, cl_json_style style)
{
    char *start = text_reserve(out, string.size + 2);
    cl_text end = {start, out->capacity - out->size, 0};

    cl_put_json_styled(&end, string, style);
    if (end.size >= end.capacity) {
        end = (cl_text){text_reserve(out, end.size), end.size + 1, 0};
        cl_put_json_styled(&end, string, style);
    }
    out->size += end.size;
}

void text_set_value(cl_buffer *out, changelog_value value)
{
    out->size = 0;
    text_reserve(out, 0);

    size_t length = changelog_value_text(value, out->text, out->capacity);
    if (length >= out->capacity)
        changelog_value_text(value, text_reserve(out, length), length + 1);
    out->size = length;
}

const char *text_string(cl_buffer *out)
{
    *text_reserve(out, 0) = '\0';
    return out->text;
}

cl_buffer text_finish(cl_buffer *out)
{
    text_string(out);
    return *out;
}

void text_copy(char *array, size_t size, const char *string)
{
    snprintf(array, size, "%s", string ? string : "");
}

enum { USUAL_LINE = 64 * 1024 };

void text_add_change(cl_buffer *out, changelog_change change, unsigned flags)
{
    char *end = text_reserve(out, USUAL_LINE);
    size_t room = out->capacity - out->size;
    size_t length = changelog_change_json(change, flags, end, room);

    if (length >= room)
        changelog_change_json(change, flags, text_reserve(out, length + 1), length + 1);
    out->size += length;
}

uint64_t text_digest(const cl_buffer *text)
{
    uint64_t hash = UINT64_C(14695981039346656037);

    for (size_t i = 0; i < text->size; i++)
        hash = (hash ^ (unsigned char)text->text[i]) * UINT64_C(1099511628211);
    return hash;
}
