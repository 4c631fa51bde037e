#include "json.h"

#include "escape.h"

static void add_escape(buffer *out, character next)
{
    static const char plain[] = "\"\\\b\f\n\r\t";
    const char *known = next.code > 0 && next.code < 0x80 ? strchr(plain, (int)next.code) : NULL;

    if (next.class == CHARACTER_INVALID)
        buffer_format(out, "\\\\x%02x", next.code);
    else if (known)
        buffer_format(out, "\\%c", "\"\\bfnrt"[known - plain]);
    else if (next.code > 0xFFFF)
        buffer_format(out, "\\u%04X\\u%04X", 0xD7C0 + (next.code >> 10),
                      0xDC00 + (next.code & 0x3FF));
    else
        buffer_format(out, "\\u%04X", next.code);
}

void json_add_string(buffer *out, const char *text, size_t size)
{
    size_t written = 0;

    buffer_add_char(out, '"');
    for (size_t at = 0, step; at < size; at += step) {
        unsigned char byte = (unsigned char)text[at];

        step = 1;
        if (byte >= 0x20 && byte < 0x80 && byte != '"' && byte != '\\')
            continue;

        character next = character_at(text + at, size - at);
        step = next.size;
        if (step == 2 || step == 3)
            continue;
        buffer_add_bytes(out, text + written, at - written);
        add_escape(out, next);
        written = at + step;
    }
    if (written < size)
        buffer_add_bytes(out, text + written, size - written);
    buffer_add_char(out, '"');
}

void json_add_name(buffer *out, const char *name)
{
    if (name)
        json_add_string(out, name, strlen(name));
    else
        buffer_add(out, "null");
}

void json_add_integer(buffer *out, int64_t number)
{
    char digits[20];
    size_t start = sizeof digits;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;

    do
        digits[--start] = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        buffer_add_char(out, '-');
    buffer_add_bytes(out, digits + start, sizeof digits - start);
}

void json_add_base64(buffer *out, const char *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint32_t held = 0;
    int bits = 0;

    buffer_add_char(out, '"');
    for (size_t i = 0; i < size; i++) {
        held = held << 8 | (unsigned char)bytes[i];
        for (bits += 8; bits >= 6; bits -= 6)
            buffer_add_char(out, digits[held >> (bits - 6) & 63]);
    }
    if (bits > 0) {
        buffer_add_char(out, digits[held << (6 - bits) & 63]);
        buffer_add(out, bits == 2 ? "==" : "=");
    }
    buffer_add_char(out, '"');
}

void json_separate(buffer *out)
{
    char last = out->data[out->size - 1];

    if (last != '{' && last != '[')
        buffer_add_char(out, ',');
}

void json_add_member(buffer *out, const char *name)
{
    json_separate(out);
    json_add_name(out, name);
    buffer_add_char(out, ':');
}

void json_add_value(buffer *out, changelog_value value)
{
    size_t size = changelog_value_json(value, 0, NULL, 0);

    out->size += changelog_value_json(value, 0, buffer_reserve(out, size), size + 1);
}

void json_add_change(buffer *out, changelog_change change)
{
    char *end = buffer_reserve(out, 0);
    size_t room = out->capacity - out->size;
    size_t size = changelog_change_json(change, 0, end, room);

    if (size >= room)
        changelog_change_json(change, 0, buffer_reserve(out, size), size + 1);
    out->size += size;
}
