/* Dates, times and intervals. */
#include "lib/render/text.h"

#define MICROS_PER_SECOND 1000000
#define MICROS_PER_DAY INT64_C(86400000000)
#define DAYS_PER_ERA 146097 /* 400 years */

typedef struct civil_date {
    int64_t year; /* 0 is 1 BC */
    unsigned month;
    unsigned day;
} civil_date;

static int64_t floor_divide(int64_t number, int64_t divisor, int64_t *rest)
{
    int64_t quotient = number / divisor;

    *rest = number % divisor;
    if (*rest >= 0)
        return quotient;
    *rest += divisor;
    return quotient - 1;
}

/* Counts years from 1 March, so that a leap day is the last of its year, century or era. */
static civil_date civil(int64_t days_since_2000)
{
    static const uint8_t month_lengths[] = {31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31, 29};
    int64_t day;
    int64_t year = 2000 + 400 * floor_divide(days_since_2000 - 60, DAYS_PER_ERA, &day);
    int64_t centuries = CL_MIN(day / 36524, 3);
    int64_t years;
    unsigned month = 0;

    day -= centuries * 36524;
    year += centuries * 100 + day / 1461 * 4;
    day %= 1461;
    years = CL_MIN(day / 365, 3);
    day -= years * 365;
    for (; month < 11 && day >= month_lengths[month]; month++)
        day -= month_lengths[month];
    return (civil_date){year + years + (month >= 10), (month + 2) % 12 + 1, (unsigned)day + 1};
}

static void put_civil(cl_text *out, civil_date date)
{
    cl_put_digits(out, (uint64_t)(date.year > 0 ? date.year : 1 - date.year), 4);
    cl_put_char(out, '-');
    cl_put_digits(out, date.month, 2);
    cl_put_char(out, '-');
    cl_put_digits(out, date.day, 2);
}

static bool put_infinity(cl_text *out, int64_t number, int64_t highest)
{
    if (number == highest)
        cl_put(out, "infinity");
    else if (number == -highest - 1)
        cl_put(out, "-infinity");
    else
        return false;
    return true;
}

void cl_put_date(cl_text *out, int64_t days)
{
    civil_date date = civil(days);

    if (put_infinity(out, days, INT32_MAX))
        return;
    put_civil(out, date);
    if (date.year <= 0)
        cl_put(out, " BC");
}

static void put_clock(cl_text *out, uint64_t seconds)
{
    cl_put_digits(out, seconds / 3600, 2);
    cl_put_char(out, ':');
    cl_put_digits(out, seconds / 60 % 60, 2);
    cl_put_char(out, ':');
    cl_put_digits(out, seconds % 60, 2);
}

void cl_put_time(cl_text *out, uint64_t micros)
{
    uint64_t fraction = micros % MICROS_PER_SECOND;
    size_t width = 6;

    put_clock(out, micros / MICROS_PER_SECOND);
    if (fraction == 0)
        return;
    for (; fraction % 10 == 0; width--)
        fraction /= 10;
    cl_put_char(out, '.');
    cl_put_digits(out, fraction, width);
}

void cl_put_zone(cl_text *out, int64_t seconds_east)
{
    uint64_t seconds = cl_magnitude(seconds_east);

    cl_put_char(out, seconds_east < 0 ? '-' : '+');
    if (seconds % 60) {
        put_clock(out, seconds);
        return;
    }
    cl_put_digits(out, seconds / 3600, 2);
    if (seconds % 3600) {
        cl_put_char(out, ':');
        cl_put_digits(out, seconds / 60 % 60, 2);
    }
}

void cl_put_timestamp(cl_text *out, int64_t micros, bool with_zone)
{
    int64_t time;
    civil_date date = civil(floor_divide(micros, MICROS_PER_DAY, &time));

    if (put_infinity(out, micros, INT64_MAX))
        return;
    put_civil(out, date);
    cl_put_char(out, ' ');
    cl_put_time(out, (uint64_t)time);
    if (with_zone)
        cl_put_zone(out, 0);
    if (date.year <= 0)
        cl_put(out, " BC");
}

void cl_put_iso_timestamp(cl_text *out, int64_t micros, bool with_zone)
{
    int64_t time;
    civil_date date = civil(floor_divide(micros, MICROS_PER_DAY, &time));

    if (date.year < 1 || date.year > 9999) {
        cl_put_timestamp(out, micros, with_zone);
        return;
    }
    put_civil(out, date);
    cl_put_char(out, 'T');
    put_clock(out, (uint64_t)time / MICROS_PER_SECOND);
    cl_put_char(out, '.');
    cl_put_digits(out, (uint64_t)time % MICROS_PER_SECOND, 6);
    if (with_zone)
        cl_put_char(out, 'Z');
}

/* A positive field shows its sign only after a negative one. `previous` is 0 before the first. */
static void put_field_sign(cl_text *out, int64_t value, int64_t previous)
{
    if (previous)
        cl_put_char(out, ' ');
    if (value < 0)
        cl_put_char(out, '-');
    else if (previous < 0)
        cl_put_char(out, '+');
}

void cl_put_interval(cl_text *out, int64_t months, int64_t days, int64_t micros)
{
    static const char units[][6] = {" year", " mon", " day"};
    const int64_t fields[] = {months / 12, months % 12, days};
    int64_t previous = 0;

    for (size_t i = 0; i < CL_LENGTH(fields); i++) {
        if (fields[i] == 0)
            continue;
        put_field_sign(out, fields[i], previous);
        cl_put_digits(out, cl_magnitude(fields[i]), 1);
        cl_put(out, units[i]);
        if (fields[i] != 1)
            cl_put_char(out, 's');
        previous = fields[i];
    }
    if (micros || !previous) {
        put_field_sign(out, micros, previous);
        cl_put_time(out, cl_magnitude(micros));
    }
}
