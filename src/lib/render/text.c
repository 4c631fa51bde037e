#include "lib/render/text.h"

#define MOST_DIGITS 20

cl_span cl_render(cl_arena *arena, void (*put)(cl_text *out, const void *subject),
                  const void *subject)
{
    cl_text out = {NULL, 0, 0};

    put(&out, subject);
    out = (cl_text){cl_arena_alloc(arena, out.size + 1), out.size + 1, 0};
    if (!out.data)
        return (cl_span){NULL, 0};
    put(&out, subject);
    return (cl_span){(const uint8_t *)out.data, cl_text_end(&out)};
}

/* Writes the digits at the end of `digits`, and returns how many there are. */
static size_t spell(uint64_t number, char digits[MOST_DIGITS])
{
    size_t count = 0;

    do {
        digits[MOST_DIGITS - ++count] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    return count;
}

void cl_put_digits(cl_text *out, uint64_t number, size_t width)
{
    char digits[MOST_DIGITS];
    size_t count = spell(number, digits);

    for (; width > count; width--)
        cl_put_char(out, '0');
    cl_put_bytes(out, digits + MOST_DIGITS - count, count);
}

void cl_put_int(cl_text *out, int64_t number)
{
    if (number < 0)
        cl_put_char(out, '-');
    cl_put_digits(out, cl_magnitude(number), 1);
}

static void put_decimal(cl_text *out, int64_t unscaled, size_t scale)
{
    uint64_t unit = 1;

    if (unscaled < 0)
        cl_put_char(out, '-');
    /* 10^19 is above every magnitude, so a larger scale splits the digits the same way. */
    for (size_t i = 0; i < CL_MIN(scale, 19); i++)
        unit *= 10;
    cl_put_digits(out, cl_magnitude(unscaled) / unit, 1);
    if (scale) {
        cl_put_char(out, '.');
        cl_put_digits(out, cl_magnitude(unscaled) % unit, scale);
    }
}

void cl_put_hex(cl_text *out, cl_span bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        cl_put_char(out, "0123456789abcdef"[bytes.data[i] >> 4]);
        cl_put_char(out, "0123456789abcdef"[bytes.data[i] & 15]);
    }
}

static void put_uuid(cl_text *out, const uint8_t *bytes)
{
    static const uint8_t groups[] = {4, 2, 2, 2, 6};

    for (size_t i = 0; i < CL_LENGTH(groups); bytes += groups[i++]) {
        if (i)
            cl_put_char(out, '-');
        cl_put_hex(out, (cl_span){bytes, groups[i]});
    }
}

static void put_upper_hex(cl_text *out, uint32_t number)
{
    for (int shift = 28; shift >= 0; shift -= 4)
        if (number >> shift || shift == 0)
            cl_put_char(out, "0123456789ABCDEF"[number >> shift & 15]);
}

void cl_put_lsn(cl_text *out, uint64_t lsn)
{
    put_upper_hex(out, (uint32_t)(lsn >> 32));
    cl_put_char(out, '/');
    put_upper_hex(out, (uint32_t)lsn);
}

static void put_number(cl_text *out, const cl_vector *cells, size_t row)
{
    int64_t number = cells->lanes[0][row];

    switch (cells->kind) {
    case CHANGELOG_KIND_BOOL:
        cl_put_char(out, number ? 't' : 'f');
        break;
    case CHANGELOG_KIND_FLOAT32:
    case CHANGELOG_KIND_FLOAT64:
        cl_put_float(out, cells->kind, number);
        break;
    case CHANGELOG_KIND_NUMERIC:
        put_decimal(out, number, (size_t)cells->lanes[1][row]);
        break;
    case CHANGELOG_KIND_DATE:
        cl_put_date(out, number);
        break;
    case CHANGELOG_KIND_TIME:
    case CHANGELOG_KIND_TIMETZ:
        cl_put_time(out, (uint64_t)number);
        if (cells->kind == CHANGELOG_KIND_TIMETZ)
            cl_put_zone(out, cells->lanes[1][row]);
        break;
    case CHANGELOG_KIND_TIMESTAMP:
    case CHANGELOG_KIND_TIMESTAMPTZ:
        cl_put_timestamp(out, number, cells->kind == CHANGELOG_KIND_TIMESTAMPTZ);
        break;
    case CHANGELOG_KIND_INTERVAL:
        cl_put_interval(out, cells->lanes[2][row], cells->lanes[1][row], number);
        break;
    default:
        cl_put_int(out, number);
    }
}

void cl_put_value(cl_text *out, changelog_value value)
{
    const cl_vector *cells = &value.vector->cells;
    uint8_t tag = cells->tags[value.row];

    if (tag == CL_NUMBER) {
        put_number(out, cells, value.row);
    } else if (!cl_is_string(tag)) {
        return;
    } else if (cells->kind == CHANGELOG_KIND_UUID) {
        put_uuid(out, cells->strings[value.row].data);
    } else if (cells->kind == CHANGELOG_KIND_BYTEA) {
        cl_put(out, "\\x");
        cl_put_hex(out, cells->strings[value.row]);
    } else {
        cl_put_bytes(out, cells->strings[value.row].data, cells->strings[value.row].size);
    }
}

size_t changelog_value_text(changelog_value value, char *text, size_t capacity)
{
    cl_text out = {text, capacity, 0};

    cl_put_value(&out, value);
    return cl_text_end(&out);
}

size_t changelog_lsn_text(uint64_t lsn, char *text, size_t capacity)
{
    cl_text out = {text, capacity, 0};

    cl_put_lsn(&out, lsn);
    return cl_text_end(&out);
}

size_t changelog_time_text(int64_t micros, char *text, size_t capacity)
{
    cl_text out = {text, capacity, 0};

    cl_put_iso_timestamp(&out, micros, true);
    return cl_text_end(&out);
}
