#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "sink/debezium/convert.h"
#include "sink/debezium/json.h"

#define SECOND INT64_C(1000000)
#define DAY (86400 * SECOND)
/* A twelfth of 365.25 days. */
#define MONTH (2629800 * SECOND)

/* Debezium's timestamps for infinity and -infinity. */
#define LATEST INT64_C(9223372036825200000)
#define EARLIEST INT64_C(-9223372036832400000)

typedef struct date {
    int64_t year; /* 0 is 1 BC */
    int64_t month;
    int64_t day;
} date;

static bool skip(const char **text, char expected)
{
    if (**text != expected)
        return false;
    (*text)++;
    return true;
}

static int64_t take_number(const char **text)
{
    char *end;
    int64_t number = strtoll(*text, &end, 10);

    *text = end;
    return number;
}

/* HH[:MM[:SS[.FFFFFF]]] with any sign, as microseconds. The extremes of an interval just fit. */
static int64_t take_clock(const char **text)
{
    bool negative = !skip(text, '+') && skip(text, '-');
    uint64_t micros = (uint64_t)take_number(text) * 3600 * SECOND;

    for (uint64_t unit = 60 * SECOND; unit >= SECOND && skip(text, ':'); unit /= 60)
        micros += (uint64_t)take_number(text) * unit;
    if (skip(text, '.'))
        for (uint64_t unit = SECOND / 10; isdigit((unsigned char)**text); unit /= 10)
            micros += (uint64_t)(*(*text)++ - '0') * unit;
    return (int64_t)(negative ? -micros : micros);
}

/* False for the infinities. */
static bool take_date(const char **text, date *result)
{
    if (!isdigit((unsigned char)**text))
        return false;
    result->year = take_number(text);
    skip(text, '-');
    result->month = take_number(text);
    skip(text, '-');
    result->day = take_number(text);
    if (strstr(*text, " BC"))
        result->year = 1 - result->year;
    skip(text, ' ');
    return true;
}

/* Years begin in March here, which puts the leap day last, and in 4801 BC, before any date. */
static int64_t days_since_1970(date when)
{
    int64_t years = when.year + 4800 - (when.month <= 2);
    int64_t months = (when.month + 9) % 12;
    int64_t leap_days = years / 4 - years / 100 + years / 400;

    return years * 365 + leap_days + (153 * months + 2) / 5 + when.day - 2472633;
}

static bool add_product(int64_t *total, int64_t count, int64_t unit)
{
    int64_t product;

    return !__builtin_mul_overflow(count, unit, &product) &&
           !__builtin_add_overflow(*total, product, total);
}

static void add_clock(cl_buffer *out, int64_t micros)
{
    int seconds = (int)(micros / SECOND);

    text_format(out, "%02d:%02d:%02d.%06d", seconds / 3600, seconds / 60 % 60, seconds % 60,
                (int)(micros % SECOND));
}

bool convert_date(cl_buffer *out, const char *text, int32_t modifier)
{
    date when;

    (void)modifier;
    if (!take_date(&text, &when))
        return false;
    json_add_integer(out, days_since_1970(when));
    return true;
}

bool convert_time(cl_buffer *out, const char *text, int32_t modifier)
{
    json_add_integer(out, take_clock(&text) / (counts_milliseconds(modifier) ? 1000 : 1));
    return true;
}

bool convert_timetz(cl_buffer *out, const char *text, int32_t modifier)
{
    int64_t local = take_clock(&text);

    (void)modifier;
    text_add_char(out, '"');
    add_clock(out, (local - take_clock(&text) + DAY) % DAY);
    while (out->text[out->size - 1] == '0')
        out->size--;
    out->size -= out->text[out->size - 1] == '.';
    text_add(out, "Z\"");
    return true;
}

bool convert_timestamp(cl_buffer *out, const char *text, int32_t modifier)
{
    int64_t unit = counts_milliseconds(modifier) ? 1000 : 1;
    date when;

    if (!take_date(&text, &when)) {
        json_add_integer(out, text[0] == '-' ? EARLIEST : LATEST);
        return true;
    }

    int64_t total = take_clock(&text) / unit;
    if (!add_product(&total, days_since_1970(when), DAY / unit) || total >= LATEST)
        return false;
    json_add_integer(out, total);
    return true;
}

/* The text is in UTC. */
bool convert_timestamptz(cl_buffer *out, const char *text, int32_t modifier)
{
    date when;

    if (!take_date(&text, &when))
        return convert_string(out, text, modifier);
    text_add_char(out, '"');
    if (when.year < 0 || when.year > 9999)
        text_add_char(out, when.year < 0 ? '-' : '+');
    text_format(out, "%04d-%02d-%02dT", abs((int)when.year), (int)when.month, (int)when.day);
    add_clock(out, take_clock(&text));
    text_add(out, "Z\"");
    return true;
}

/* The text is such as `1 year -2 mons +3 days 04:05:06.78`. */
bool convert_interval(cl_buffer *out, const char *text, int32_t modifier)
{
    int64_t total = 0;

    (void)modifier;
    if (strstr(text, "infinity"))
        return false;
    while (*text) {
        const char *unit = text;
        int64_t count = take_number(&unit);

        if (!skip(&unit, ' ')) {
            if (!add_product(&total, take_clock(&text), 1))
                return false;
            break;
        }
        if (!add_product(&total, count, *unit == 'y' ? 12 * MONTH : *unit == 'm' ? MONTH : DAY))
            return false;
        text = unit + strcspn(unit, " ");
        skip(&text, ' ');
    }
    json_add_integer(out, total);
    return true;
}
