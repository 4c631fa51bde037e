#include "common/duration.h"

#include "common/scan.h"
#include "common/settings.h"

#define UNRECOGNIZED "its spelling is not recognized"

static changelog_status take_unit(const char **at, int64_t *micros, changelog_error *error)
{
    static const struct {
        int64_t micros;
        char names[5][16];
    } units[] = {
        {1, {"us", "usec", "usecs", "microsecond", "microseconds"}},
        {1000, {"ms", "msec", "msecs", "millisecond", "milliseconds"}},
        {MICROS, {"s", "sec", "secs", "second", "seconds"}},
        {60 * MICROS, {"m", "min", "mins", "minute", "minutes"}},
        {3600 * MICROS, {"h", "hr", "hrs", "hour", "hours"}},
        {DAY * MICROS, {"d", "day", "days"}},
        {7 * DAY * MICROS, {"w", "week", "weeks"}},
    };
    const char *unit = *at;

    if (*unit == '\0')
        return refuse(error, "a bare number is not recognized; it needs a unit, as in 30s or 30d");
    if (*unit == 'M' && !is_letter(unit[1]))
        return refuse(error, CL_AMBIGUOUS_UNIT);
    if (lower(*unit) == 'y' || (lower(*unit) == 'm' && lower(unit[1]) == 'o'))
        return refuse(error, "months and years vary in length; write days");
    for (size_t i = 0; i < CL_LENGTH(units); i++) {
        *micros = units[i].micros;
        for (size_t name = 0; name < CL_LENGTH(units[i].names) && *units[i].names[name]; name++)
            if (take_word(at, units[i].names[name]))
                return CHANGELOG_OK;
    }
    return refuse(error, UNRECOGNIZED);
}

changelog_status cl_duration_take(const char **at, int64_t *micros, changelog_error *error)
{
    double total = 0;

    do {
        double count;
        int64_t unit = 0;

        if (!take_decimal(at, &count))
            return refuse(error, UNRECOGNIZED);
        CL_TRY(take_unit(at, &unit, error));
        total += count * (double)unit;
    } while (is_digit(**at));
    if (total >= 0x1p63)
        return refuse(error, "it is too long a time, and reaches outside the years 1 to 9999");
    *micros = (int64_t)(total + 0.5);
    return CHANGELOG_OK;
}

changelog_status cl_duration_parse(const char *text, int64_t *micros, changelog_error *error)
{
    if (cl_is_word(text, "0"))
        text = "0s";
    skip_spaces(&text);
    CL_TRY(cl_duration_take(&text, micros, error));
    return *text == '\0' ? CHANGELOG_OK : refuse(error, UNRECOGNIZED);
}
