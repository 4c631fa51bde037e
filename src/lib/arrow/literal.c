#include "lib/arrow/literal.h"

#include <stdio.h>
#include <stdlib.h>

static bool take(cl_span *text, char character)
{
    if (!text->size || text->data[0] != (uint8_t)character)
        return false;
    *text = (cl_span){text->data + 1, text->size - 1};
    return true;
}

/* Takes up to 19 digits, and returns how many. */
static size_t take_digits(cl_span *text, uint64_t *number)
{
    size_t count = 0;

    for (*number = 0; count < CL_MIN(text->size, 19) && text->data[count] - (unsigned)'0' < 10;)
        *number = *number * 10 + (text->data[count++] - '0');
    *text = (cl_span){text->data + count, text->size - count};
    return count;
}

static void push_digit(uint64_t *high, uint64_t *low, unsigned digit)
{
    uint64_t bottom = (*low & UINT32_MAX) * 10 + digit;
    uint64_t top = (*low >> 32) * 10 + (bottom >> 32);

    *low = top << 32 | (bottom & UINT32_MAX);
    *high = *high * 10 + (top >> 32);
}

bool cl_literal_decimal(cl_span text, cl_arrow_type type, int64_t *high, uint64_t *low)
{
    bool negative = take(&text, '-');
    const uint8_t *point = memchr(text.data, '.', text.size);
    size_t decimals = point ? text.size - (size_t)(point - text.data) - 1 : 0;
    uint64_t upper = 0;
    int digits = 0;

    if (!text.size || decimals > (size_t)type.scale)
        return false;
    *low = 0;
    for (size_t i = 0; i < text.size + (size_t)type.scale - decimals; i++) {
        unsigned digit = i < text.size ? text.data[i] - (unsigned)'0' : 0;

        if (i < text.size && text.data + i == point)
            continue;
        digits += digits || digit;
        if (digit > 9 || digits > type.precision)
            return false;
        push_digit(&upper, low, digit);
    }
    if (negative) {
        upper = ~upper + (*low == 0);
        *low = 0 - *low;
    }
    *high = (int64_t)upper;
    return true;
}

static bool read_integer(cl_span text, int64_t *lane)
{
    bool negative = take(&text, '-');
    uint64_t magnitude;

    if (!take_digits(&text, &magnitude) || text.size || magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *lane = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

/* Moves the decimal point into the exponent, because strtod expects the locale's. */
static bool without_point(cl_span text, char *plain, size_t capacity)
{
    const uint8_t *point = memchr(text.data, '.', text.size);
    size_t whole = point ? (size_t)(point - text.data) : text.size;
    uint64_t fraction;
    int64_t exponent = 0;
    cl_span rest;
    int decimals;

    if (text.size == 0 || text.size > capacity / 2)
        return false;
    if (!point)
        return snprintf(plain, capacity, "%.*s", (int)whole, text.data) > 0;
    rest = (cl_span){point + 1, text.size - whole - 1};
    while (take_digits(&rest, &fraction)) {
    }
    decimals = (int)(rest.data - point - 1);
    if (take(&rest, 'e') ? (take(&rest, '+'), !read_integer(rest, &exponent)) : rest.size != 0)
        return false;
    return exponent > -1000 && exponent < 1000 &&
           snprintf(plain, capacity, "%.*s%.*se%d", (int)whole, text.data, decimals, point + 1,
                    (int)exponent - decimals) > 0;
}

static bool read_float(cl_span text, cl_arrow_kind kind, int64_t *lane)
{
    char plain[80];
    char *end;

    if (!without_point(text, plain, sizeof(plain)))
        return false;
    if (kind == CL_ARROW_FLOAT32) {
        uint32_t bits;

        memcpy(&bits, &(float){strtof(plain, &end)}, sizeof(bits));
        *lane = bits;
    } else {
        memcpy(lane, &(double){strtod(plain, &end)}, sizeof(*lane));
    }
    return end != plain && *end == '\0';
}

static bool take_field(cl_span *text, char before, uint64_t *number)
{
    return take(text, before) && take_digits(text, number) == 2;
}

/* Days since 2000, counting years from March so that the leap day comes last. */
static bool take_date(cl_span *text, int64_t *days)
{
    uint64_t year;
    uint64_t month;
    uint64_t day;

    if (take_digits(text, &year) != 4 || year == 0 || !take_field(text, '-', &month) ||
        !take_field(text, '-', &day))
        return false;
    year -= month <= 2;
    *days = (int64_t)(365 * year + year / 4 - year / 100 + year / 400 +
                      (153 * ((month + 9) % 12) + 2) / 5 + day) -
            730426;
    return true;
}

static bool read_timestamp(cl_span text, const char *zone, int64_t *micros)
{
    int64_t days;
    uint64_t clock[3];
    uint64_t fraction = 0;
    size_t decimals;

    if (!take_date(&text, &days) || !take_field(&text, ' ', &clock[0]) ||
        !take_field(&text, ':', &clock[1]) || !take_field(&text, ':', &clock[2]))
        return false;
    decimals = take(&text, '.') ? take_digits(&text, &fraction) : 0;
    if (decimals > 6 || !cl_span_is(text, zone))
        return false;
    while (decimals++ < 6)
        fraction *= 10;
    *micros = (days * 86400 + (int64_t)(clock[0] * 3600 + clock[1] * 60 + clock[2])) * 1000000 +
              (int64_t)fraction;
    return true;
}

bool cl_literal_lane(cl_span text, cl_arrow_kind kind, int64_t *lane)
{
    switch (kind) {
    case CL_ARROW_BOOL:
        *lane = cl_span_is(text, "t");
        return *lane || cl_span_is(text, "f");
    case CL_ARROW_FLOAT32:
    case CL_ARROW_FLOAT64:
        return read_float(text, kind, lane);
    case CL_ARROW_DATE:
        return take_date(&text, lane) && text.size == 0;
    case CL_ARROW_TIMESTAMP:
        return read_timestamp(text, "", lane);
    case CL_ARROW_TIMESTAMPTZ:
        return read_timestamp(text, "+00", lane);
    default:
        return read_integer(text, lane);
    }
}

bool cl_literal_open_array(cl_span text, cl_span *elements)
{
    if (!take(&text, '{') || !text.size || text.data[text.size - 1] != '}')
        return false;
    *elements = (cl_span){text.data, text.size - 1};
    return true;
}

static bool take_quoted(cl_span *text, uint8_t *room, cl_cell *element)
{
    size_t size = 0;

    while (!take(text, '"')) {
        take(text, '\\');
        if (!text->size)
            return false;
        room[size++] = text->data[0];
        *text = (cl_span){text->data + 1, text->size - 1};
    }
    *element = cl_string(CL_STR, (cl_span){room, size});
    return true;
}

bool cl_literal_next_element(cl_span *elements, uint8_t *room, cl_cell *element)
{
    if (take(elements, '{'))
        return false;
    if (take(elements, '"')) {
        if (!take_quoted(elements, room, element))
            return false;
    } else {
        const uint8_t *comma = memchr(elements->data, ',', elements->size);
        cl_span word = {elements->data, comma ? (size_t)(comma - elements->data) : elements->size};

        *element = cl_string(cl_span_is(word, "NULL") ? CL_NULL : CL_STR, word);
        *elements = (cl_span){word.data + word.size, elements->size - word.size};
    }
    return elements->size == 0 || (take(elements, ',') && elements->size > 0);
}
