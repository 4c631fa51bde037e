#include "common/program/escape.h"

#include "common/utf8.h"

static bool is_control(uint32_t code)
{
    if (code < 0xA0)
        return code < 0x20 || code >= 0x7F;
    /* Line and paragraph separators, and the overrides and isolates of text direction. */
    return (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

character character_at(const char *text, size_t size)
{
    const uint8_t *bytes = (const uint8_t *)text;
    size_t length = bytes[0] < 0x80 ? 1 : cl_utf8_character((cl_span){bytes, size});

    if (length == 0)
        return (character){CHARACTER_INVALID, bytes[0], 1};

    uint32_t code = cl_utf8_code((cl_span){bytes, length});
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
    return cl_is_utf8((cl_span){(const uint8_t *)bytes, size}) && !memchr(bytes, 0, size);
}

static void add_escape(cl_buffer *out, character unsafe)
{
    if (unsafe.code == '\n')
        text_add(out, "\\n");
    else if (unsafe.code == '\t')
        text_add(out, "\\t");
    else if (unsafe.code == '\r')
        text_add(out, "\\r");
    else if (unsafe.size == 1)
        text_format(out, "\\x%02x", (unsigned)unsafe.code);
    else
        text_format(out, "\\u%04x", (unsigned)unsafe.code);
}

static void add_escaped(cl_buffer *out, const char *text, size_t size, char quote)
{
    for (size_t at = 0; at < size;) {
        character next = character_at(text + at, size - at);

        if (quote != '\0' && (text[at] == quote || text[at] == '\\'))
            text_add_char(out, '\\');
        if (next.class == CHARACTER_PLAIN)
            text_add_bytes(out, text + at, next.size);
        else
            add_escape(out, next);
        at += next.size;
    }
}

void escape_controls(cl_buffer *out, const char *text, size_t size)
{
    add_escaped(out, text, size, '\0');
}

void escape_quoted(cl_buffer *out, const char *text, size_t size, char quote)
{
    text_add_char(out, quote);
    add_escaped(out, text, size, quote);
    text_add_char(out, quote);
}

void escape_name(cl_buffer *out, const char *name)
{
    size_t size = strlen(name);

    if (size > 0 && strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == size)
        text_add_bytes(out, name, size);
    else
        escape_quoted(out, name, size, '"');
}

void escape_qualified(cl_buffer *out, const char *schema, const char *name)
{
    escape_name(out, schema);
    text_add_char(out, '.');
    escape_name(out, name);
}

void escape_table(cl_buffer *out, const changelog_table *table, changelog_relation which)
{
    escape_qualified(out, changelog_table_schema(table, which), changelog_table_name(table, which));
}

void escape_json_since(cl_buffer *out, size_t start)
{
    CL_AUTO(cl_buffer) json = {0};

    text_add_bytes(&json, out->text + start, out->size - start);
    out->size = start;
    for (size_t at = 0; at < json.size;) {
        character next = character_at(json.text + at, json.size - at);

        if (next.class == CHARACTER_PLAIN)
            text_add_bytes(out, json.text + at, next.size);
        else
            text_format(out, "\\u%04x", (unsigned)next.code);
        at += next.size;
    }
}
