#include "common/json.h"

#include "common/utf8.h"

static void put_hex(cl_text *out, uint32_t number, int digits, cl_json_style style)
{
    const char *alphabet = style == CL_JSON_JACKSON ? "0123456789ABCDEF" : "0123456789abcdef";

    for (int shift = 4 * (digits - 1); shift >= 0; shift -= 4)
        cl_put_char(out, alphabet[number >> shift & 15]);
}

static void put_escape(cl_text *out, uint32_t code, cl_json_style style)
{
    const char *named = style == CL_JSON_JACKSON ? "\"\\\n\r\t\b\f" : "\"\\\n\r\t";
    const char *found = code > 0 && code < 0x80 ? strchr(named, (int)code) : NULL;

    if (code > 0xFFFF) {
        put_escape(out, 0xD7C0 + (code >> 10), style);
        put_escape(out, 0xDC00 + (code & 0x3FF), style);
    } else if (found) {
        cl_put_char(out, '\\');
        cl_put_char(out, "\"\\nrtbf"[found - named]);
    } else {
        cl_put(out, "\\u");
        put_hex(out, code, 4, style);
    }
}

static bool is_plain(uint8_t byte)
{
    return byte >= 0x20 && byte < 0x80 && byte != '"' && byte != '\\';
}

void cl_put_json_styled(cl_text *out, cl_span text, cl_json_style style)
{
    size_t longest_unescaped = style == CL_JSON_JACKSON ? 3 : 4;
    size_t written = 0;

    cl_put_char(out, '"');
    for (size_t at = 0, size; at < text.size; at += size) {
        const uint8_t *next = text.data + at;

        size = 1;
        if (is_plain(*next))
            continue;
        size = cl_utf8_character((cl_span){next, text.size - at});
        if (size > 1 && size <= longest_unescaped)
            continue;
        cl_put_bytes(out, text.data + written, at - written);
        if (size > 0) {
            put_escape(out, cl_utf8_code((cl_span){next, size}), style);
        } else {
            size = 1;
            cl_put(out, "\\\\x");
            put_hex(out, *next, 2, CL_JSON_USUAL);
        }
        written = at + size;
    }
    if (written < text.size)
        cl_put_bytes(out, text.data + written, text.size - written);
    cl_put_char(out, '"');
}

void cl_put_base64_string(cl_text *out, cl_span bytes)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    cl_put_char(out, '"');
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t count = CL_MIN(3, bytes.size - at);
        uint32_t group = 0;

        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes.data[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            cl_put_char(out, (char)(i <= count ? alphabet[group >> (18 - 6 * i) & 63] : '='));
    }
    cl_put_char(out, '"');
}
