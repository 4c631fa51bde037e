#include "common/duration.h"

#include "common/scan.h"

#define UNRECOGNIZED "its spelling is not recognized"

/* In seconds, or 0 if there is no unit. */
static int64_t take_unit(const char **at)
{
    static const struct {
        int64_t seconds;
        const char *names[6];
    } units[] = {
        {1, {"s", "sec", "secs", "second", "seconds"}},
        {60, {"m", "min", "mins", "minute", "minutes"}},
        {3600, {"h", "hr", "hrs", "hour", "hours"}},
        {DAY, {"d", "day", "days"}},
        {7 * DAY, {"w", "week", "weeks"}},
    };

    for (size_t i = 0; i < CL_LENGTH(units); i++)
        for (const char *const *name = units[i].names; *name != NULL; name++)
            if (take_word(at, *name))
                return units[i].seconds;
    return 0;
}

changelog_status cl_duration_take(const char **at, int64_t *micros, changelog_error *error)
{
    int count;

    *micros = 0;
    do {
        if (!take_digits(at, 1, 9, &count))
            return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, UNRECOGNIZED);

        int64_t amount = count * MICROS + take_fraction(at);
        skip_spaces(at);
        if (**at == '\0')
            return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL,
                           "a number needs a unit, such as 30s or 30d");
        if (**at == 'M' && !isalpha((unsigned char)(*at)[1]))
            return cl_fail(
                error, CHANGELOG_ERROR_USAGE, NULL,
                "M may mean minutes or months; write min for minutes, or days: 6min or 180d");
        if (strncasecmp(*at, "mo", 2) == 0 || tolower((unsigned char)**at) == 'y')
            return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL,
                           "months and years vary in length; write days");

        int64_t seconds = take_unit(at);
        if (seconds == 0)
            return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, UNRECOGNIZED);
        if (amount > (INT64_MAX - *micros) / seconds)
            return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, "it is too long a time");
        *micros += amount * seconds;
    } while (isdigit((unsigned char)**at));
    return CHANGELOG_OK;
}

changelog_status cl_duration_parse(const char *text, int64_t *micros, changelog_error *error)
{
    skip_spaces(&text);
    CL_TRY(cl_duration_take(&text, micros, error));
    return *text == '\0' ? CHANGELOG_OK : cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, UNRECOGNIZED);
}
