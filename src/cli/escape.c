#include "escape.h"

static bool is_control(uint32_t code)
{
    if (code < 0xA0)
        return code < 0x20 || code >= 0x7F;
    /* Line and paragraph separators, and the overrides and isolates of text direction. */
    return (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

character character_at(const char *text, size_t size)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    character invalid = {CHARACTER_INVALID, bytes[0], 1};
    uint32_t code = bytes[0];
    size_t length = 1;

    if (code >= 0x80) {
        length = code >= 0xF0 ? 4 : code >= 0xE0 ? 3 : 2;
        if (code < 0xC0 || code > 0xF4 || length > size)
            return invalid;
        code &= 0x7FU >> length;
        for (size_t i = 1; i < length; i++) {
            if ((bytes[i] & 0xC0) != 0x80)
                return invalid;
            code = code << 6 | (bytes[i] & 0x3F);
        }
        if (code < smallest[length] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
            return invalid;
    }
    return (character){is_control(code) ? CHARACTER_CONTROL : CHARACTER_PLAIN, code, length};
}

bool text_is_plain(const char *text, size_t size)
{
    for (size_t at = 0; at < size;) {
        character next = character_at(text + at, size - at);

        if (next.class != CHARACTER_PLAIN)
            return false;
        at += next.size;
    }
    return true;
}

bool bytes_are_text(const char *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        character next = character_at(bytes + at, size - at);

        if (next.class == CHARACTER_INVALID || next.code == 0)
            return false;
        at += next.size;
    }
    return true;
}

static void add_escape(buffer *out, character unsafe)
{
    if (unsafe.code == '\n')
        buffer_add(out, "\\n");
    else if (unsafe.code == '\t')
        buffer_add(out, "\\t");
    else if (unsafe.code == '\r')
        buffer_add(out, "\\r");
    else if (unsafe.size == 1)
        buffer_format(out, "\\x%02x", (unsigned)unsafe.code);
    else
        buffer_format(out, "\\u%04x", (unsigned)unsafe.code);
}

static void add_escaped(buffer *out, const char *text, size_t size, char quote)
{
    for (size_t at = 0; at < size;) {
        character next = character_at(text + at, size - at);

        if (quote != '\0' && (text[at] == quote || text[at] == '\\'))
            buffer_add_char(out, '\\');
        if (next.class == CHARACTER_PLAIN)
            buffer_add_bytes(out, text + at, next.size);
        else
            add_escape(out, next);
        at += next.size;
    }
}

void escape_controls(buffer *out, const char *text, size_t size)
{
    add_escaped(out, text, size, '\0');
}

void escape_quoted(buffer *out, const char *text, size_t size, char quote)
{
    buffer_add_char(out, quote);
    add_escaped(out, text, size, quote);
    buffer_add_char(out, quote);
}

void escape_name(buffer *out, const char *name)
{
    size_t size = strlen(name);

    if (size > 0 && strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == size)
        buffer_add_bytes(out, name, size);
    else
        escape_quoted(out, name, size, '"');
}

void escape_qualified(buffer *out, const char *schema, const char *name)
{
    escape_name(out, schema);
    buffer_add_char(out, '.');
    escape_name(out, name);
}

void escape_table(buffer *out, const changelog_table *table, changelog_relation which)
{
    escape_qualified(out, changelog_table_schema(table, which), changelog_table_name(table, which));
}
