/* Values as JSON. */
#include "lib/render/json.h"

#include "common/utf8.h"

#include <math.h>

void cl_put_json_base64(cl_text *out, cl_span bytes)
{
    cl_put(out, "{\"base64\":");
    cl_put_base64_string(out, bytes);
    cl_put_char(out, '}');
}

/* For text that is known to need no escapes. */
static void put_quoted(cl_text *out, changelog_value value)
{
    cl_put_char(out, '"');
    cl_put_value(out, value);
    cl_put_char(out, '"');
}

void cl_put_json_timestamp(cl_text *out, int64_t micros, bool with_zone)
{
    cl_put_char(out, '"');
    cl_put_iso_timestamp(out, micros, with_zone);
    cl_put_char(out, '"');
}

static void put_natural_number(cl_text *out, changelog_value value)
{
    changelog_kind kind = value.vector->cells.kind;
    int64_t number = value.vector->cells.lanes[0][value.row];
    bool is_float = kind == CHANGELOG_KIND_FLOAT32 || kind == CHANGELOG_KIND_FLOAT64;
    double real = is_float ? cl_float_of(kind, number) : 1;

    if (kind == CHANGELOG_KIND_BOOL)
        cl_put(out, number ? "true" : "false");
    else if (kind == CHANGELOG_KIND_TIMESTAMP || kind == CHANGELOG_KIND_TIMESTAMPTZ)
        cl_put_json_timestamp(out, number, kind == CHANGELOG_KIND_TIMESTAMPTZ);
    else if (kind > CHANGELOG_KIND_NUMERIC || !isfinite(real))
        put_quoted(out, value);
    else if (real == 0 && number)
        cl_put(out, "-0.0"); /* parsers read -0 as the integer 0 */
    else
        cl_put_value(out, value);
}

static void put_string_value(cl_text *out, changelog_value value, bool as_text)
{
    const cl_vector *cells = &value.vector->cells;
    cl_span string = cells->strings[value.row];

    if (cells->kind == CHANGELOG_KIND_UUID) {
        put_quoted(out, value);
    } else if (cells->kind == CHANGELOG_KIND_BYTEA && as_text) {
        cl_put(out, "\"\\\\x");
        cl_put_hex(out, string);
        cl_put_char(out, '"');
    } else if (cells->tags[value.row] == CL_BIN) {
        cl_put_json_base64(out, string);
    } else if (cells->kind == CHANGELOG_KIND_NUMERIC && !as_text &&
               string.data[string.size - 1] <= '9') {
        cl_put_value(out, value);
    } else {
        cl_put_json_string(out, string);
    }
}

void cl_put_json_value(cl_text *out, changelog_value value, unsigned flags)
{
    uint8_t tag = value.vector->cells.tags[value.row];
    bool as_text = flags & CHANGELOG_JSON_TEXT;

    if (tag == CL_NULL)
        cl_put(out, "null");
    else if (cl_is_string(tag))
        put_string_value(out, value, as_text);
    else if (tag == CL_NUMBER && as_text)
        put_quoted(out, value);
    else if (tag == CL_NUMBER)
        put_natural_number(out, value);
}

void cl_put_json_name(cl_text *out, const void *name)
{
    cl_put_json_string(out, cl_span_of(name));
}

size_t changelog_value_json(changelog_value value, unsigned flags, char *text, size_t capacity)
{
    cl_text out = {text, capacity, 0};

    cl_put_json_value(&out, value, flags);
    return cl_text_end(&out);
}
