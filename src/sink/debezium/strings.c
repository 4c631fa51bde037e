/* Strings and bytes, and the types whose text has parts. */
#include <stdlib.h>

#include "sink/debezium/convert.h"
#include "sink/debezium/json.h"

bool convert_string(cl_buffer *out, const char *text, int32_t modifier)
{
    (void)modifier;
    json_add_name(out, text);
    return true;
}

static int hex_digit(char digit)
{
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

static bool finish_bytes(cl_buffer *out, cl_buffer *bytes)
{
    json_add_base64(out, bytes->text, bytes->size);
    cl_buffer_free(bytes);
    return true;
}

bool convert_bytea(cl_buffer *out, const char *text, int32_t modifier)
{
    cl_buffer bytes = {0};

    (void)modifier;
    if (strncmp(text, "\\x", 2) != 0)
        return false;
    for (text += 2; text[0] && text[1]; text += 2)
        text_add_char(&bytes, (char)(hex_digit(text[0]) * 16 + hex_digit(text[1])));
    return finish_bytes(out, &bytes);
}

/* The bits as a number, least significant byte first. */
bool convert_bits(cl_buffer *out, const char *text, int32_t modifier)
{
    cl_buffer bytes = {0};

    (void)modifier;
    for (size_t left = strlen(text); left > 0;) {
        unsigned byte = 0;

        for (int bit = 0; bit < 8 && left > 0; bit++)
            byte |= (unsigned)(text[--left] == '1') << bit;
        text_add_char(&bytes, (char)byte);
    }
    return finish_bytes(out, &bytes);
}

static void add_coordinate(cl_buffer *out, cl_buffer *wkb, const char *name, const char *text)
{
    double number = strtod(text, NULL);
    uint64_t bits;

    json_add_member(out, name);
    convert_float(out, text, -1);
    memcpy(&bits, &number, sizeof bits);
    for (int shift = 0; shift < 64; shift += 8)
        text_add_char(wkb, (char)(bits >> shift));
}

bool convert_point(cl_buffer *out, const char *text, int32_t modifier)
{
    static const char little_endian_point[] = {1, 1, 0, 0, 0};
    char *copy = allocated(strdup(text)), *rest;
    const char *x = strtok_r(copy, "(,)", &rest);
    const char *y = x ? strtok_r(NULL, "(,)", &rest) : NULL;
    cl_buffer wkb = {0};

    (void)modifier;
    if (y) {
        text_add_bytes(&wkb, little_endian_point, sizeof little_endian_point);
        text_add_char(out, '{');
        add_coordinate(out, &wkb, "x", x);
        add_coordinate(out, &wkb, "y", y);
        json_add_member(out, "wkb");
        finish_bytes(out, &wkb);
        text_add(out, ",\"srid\":null}");
    }
    free(copy);
    return y != NULL;
}

/* An item of an array or hstore, bare or quoted. NULL for SQL NULL; otherwise it is in `item`. */
static const char *take_item(const char **text, cl_buffer *item)
{
    const char *at = *text;

    item->size = 0;
    if (*at != '"') {
        *text += strcspn(at, ",}");
        text_add_bytes(item, at, (size_t)(*text - at));
        return strcmp(text_string(item), "NULL") == 0 ? NULL : item->text;
    }
    for (at++; *at && *at != '"'; at++) {
        at += at[0] == '\\' && at[1];
        text_add_char(item, *at);
    }
    *text = at + (*at == '"');
    return text_string(item);
}

/* The text is such as `"a"=>"1", "b"=>NULL`, and the result a JSON object inside a string. */
bool convert_hstore(cl_buffer *out, const char *text, int32_t modifier)
{
    cl_buffer object = {0}, item = {0};

    (void)modifier;
    text_add_char(&object, '{');
    while (*text == '"') {
        json_add_member(&object, take_item(&text, &item));
        text += strspn(text, "=>");
        json_add_name(&object, take_item(&text, &item));
        text += strspn(text, ", ");
    }
    text_add_char(&object, '}');
    json_add_string(out, object.text, object.size);
    cl_buffer_free(&object);
    cl_buffer_free(&item);
    return *text == '\0';
}

bool convert_array(cl_buffer *out, const char *text, json_converter *element, int32_t modifier)
{
    cl_buffer item = {0};
    bool fits = text[0] == '{' && text[1] != '{';

    text_add_char(out, '[');
    for (text += fits; fits && *text && *text != '}'; text += *text == ',') {
        const char *value = take_item(&text, &item);

        json_separate(out);
        if (value)
            fits = element(out, value, modifier);
        else
            text_add(out, "null");
    }
    text_add_char(out, ']');
    cl_buffer_free(&item);
    return fits;
}
