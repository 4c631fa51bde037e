#include "sink/debezium/json.h"

void json_add_string(cl_buffer *out, const char *text, size_t size)
{
    text_add_json(out, (cl_span){(const uint8_t *)text, size}, CL_JSON_JACKSON);
}

void json_add_name(cl_buffer *out, const char *name)
{
    if (name)
        json_add_string(out, name, strlen(name));
    else
        text_add(out, "null");
}

void json_add_integer(cl_buffer *out, int64_t number)
{
    char digits[20];
    size_t start = sizeof digits;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;

    do
        digits[--start] = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        text_add_char(out, '-');
    text_add_bytes(out, digits + start, sizeof digits - start);
}

void json_add_base64(cl_buffer *out, const char *bytes, size_t size)
{
    size_t room = 4 * (size / 3 + 2);
    cl_text end = {text_reserve(out, room), room, 0};

    cl_put_base64_string(&end, (cl_span){(const uint8_t *)bytes, size});
    out->size += end.size;
}

void json_separate(cl_buffer *out)
{
    char last = out->text[out->size - 1];

    if (last != '{' && last != '[')
        text_add_char(out, ',');
}

void json_add_member(cl_buffer *out, const char *name)
{
    json_separate(out);
    json_add_name(out, name);
    text_add_char(out, ':');
}

void json_add_value(cl_buffer *out, changelog_value value)
{
    size_t size = changelog_value_json(value, 0, NULL, 0);

    out->size += changelog_value_json(value, 0, text_reserve(out, size), size + 1);
}
