#include "common/point.h"

#include "common/duration.h"
#include "common/scan.h"
#include "common/settings.h"

#include <stdlib.h>
#include <time.h>

static const char UNRECOGNIZED[] = "its spelling is not recognized";

static changelog_status refuse_unless_null(const char *reason, changelog_error *error)
{
    return reason ? cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, "%s", reason) : CHANGELOG_OK;
}

static bool take_date(const char **at, struct tm *fields)
{
    const char *next = *at;
    int year, month, day;

    if (!take_digits(&next, 4, 4, &year) || !take_char(&next, "-/") ||
        !take_digits(&next, 1, 2, &month) || !take_char(&next, "-/") ||
        !take_digits(&next, 1, 2, &day) || isdigit((unsigned char)*next))
        return false;
    *fields = (struct tm){.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    take_char(&next, "Tt");
    skip_spaces(&next);
    *at = next;
    return true;
}

static bool take_clock(const char **at, struct tm *fields, int64_t *fraction)
{
    const char *next = *at;
    int hour, minute, second = 0;

    if (!take_digits(&next, 1, 2, &hour) || !take_char(&next, ":") ||
        !take_digits(&next, 2, 2, &minute))
        return false;
    if (take_char(&next, ":")) {
        if (!take_digits(&next, 2, 2, &second))
            return false;
        *fraction = take_fraction(&next);
    }
    fields->tm_hour = hour;
    fields->tm_min = minute;
    fields->tm_sec = second;
    skip_spaces(&next);
    *at = next;
    return true;
}

static bool take_zone(const char **at, long *seconds_east)
{
    const char *next = *at;
    int hours, minutes = 0;

    *seconds_east = 0;
    if (take_word(at, "z") || take_word(at, "utc") || take_word(at, "gmt"))
        return true;
    if (!take_char(&next, "+-") || !take_digits(&next, 1, 2, &hours))
        return false;
    if ((take_char(&next, ":") || isdigit((unsigned char)*next)) &&
        !take_digits(&next, 2, 2, &minutes))
        return false;
    if (hours > 15 || minutes > 59)
        return false;
    *seconds_east = (**at == '-' ? -1 : 1) * (hours * 3600L + minutes * 60L);
    skip_spaces(&next);
    *at = next;
    return true;
}

static long local_offset(time_t instant)
{
    struct tm fields;

    return localtime_r(&instant, &fields) != NULL ? fields.tm_gmtoff : 0;
}

/* Tries the offsets of the days before and after, since the clocks may change in between. */
static const char *find_local_offset(time_t wall, long *seconds_east)
{
    long earlier = local_offset(wall - DAY);
    long later = local_offset(wall + DAY);
    bool earlier_fits = local_offset(wall - earlier) == earlier;
    bool later_fits = local_offset(wall - later) == later;

    if (!earlier_fits && !later_fits)
        return "the local clocks skip that time; add an offset such as +01:00";
    if (earlier_fits && later_fits && earlier != later)
        return "the local clocks show that time twice; add an offset such as +01:00";
    *seconds_east = earlier_fits ? earlier : later;
    return NULL;
}

/* The fields as if they were UTC. timegm would turn 30 February into March. */
static bool wall_seconds(struct tm fields, time_t *wall)
{
    struct tm normal = fields;

    *wall = timegm(&normal);
    return normal.tm_mon == fields.tm_mon && normal.tm_mday == fields.tm_mday &&
           fields.tm_hour < 24 && fields.tm_min < 60 && fields.tm_sec < 60;
}

static void set_recent_date(struct tm *fields, int days_back, bool has_zone, long seconds_east)
{
    time_t now = time(NULL);
    time_t wall = now + (has_zone ? seconds_east : local_offset(now)) - days_back * DAY;
    struct tm date;

    gmtime_r(&wall, &date);
    fields->tm_year = date.tm_year;
    fields->tm_mon = date.tm_mon;
    fields->tm_mday = date.tm_mday;
}

static const char *parse_calendar(const char *at, int64_t *micros)
{
    struct tm fields = {0};
    int64_t fraction = 0;
    long seconds_east;
    time_t wall;

    bool has_date = take_date(&at, &fields);
    bool yesterday = !has_date && take_word(&at, "yesterday");
    bool has_day = has_date || yesterday || take_word(&at, "today");
    if (!take_clock(&at, &fields, &fraction) && !has_day)
        return UNRECOGNIZED;

    bool has_zone = take_zone(&at, &seconds_east);
    if (take_word(&at, "am") || take_word(&at, "pm"))
        return "times are read on the 24-hour clock";
    if (!has_zone && isalpha((unsigned char)*at))
        return "the only zone known by name is UTC; write an offset such as +01:00";
    if (*at != '\0')
        return UNRECOGNIZED;

    tzset();
    if (!has_date)
        set_recent_date(&fields, yesterday, has_zone, seconds_east);
    if (!wall_seconds(fields, &wall))
        return "there is no such date or time";

    const char *problem = has_zone ? NULL : find_local_offset(wall, &seconds_east);
    *micros = (wall - seconds_east) * MICROS + fraction - CHANGELOG_EPOCH_MICROS;
    return problem;
}

static changelog_status parse_relative(const char *at, int64_t *micros, changelog_error *error)
{
    struct timespec now;
    int64_t back = 0;

    if (!take_word(&at, "now")) {
        take_char(&at, "-");
        CL_TRY(cl_duration_take(&at, &back, error));
        take_word(&at, "ago");
    }
    clock_gettime(CLOCK_REALTIME, &now);
    *micros = now.tv_sec * MICROS + now.tv_nsec / 1000 - CHANGELOG_EPOCH_MICROS - back;
    return refuse_unless_null(*at == '\0' ? NULL : UNRECOGNIZED, error);
}

static bool lacks_leading_year(const char *at)
{
    int part;

    return take_digits(&at, 1, 2, &part) && take_char(&at, "-/.") &&
           take_digits(&at, 1, 2, &part) && take_char(&at, "-/.");
}

static const char DIGITS[] = "0123456789";
static const char HEX_DIGITS[] = "0123456789abcdefABCDEF";

/* Two runs of hexadecimal digits around a single slash; a date has two slashes. */
static bool looks_like_position(const char *text)
{
    size_t high = strspn(text, HEX_DIGITS);

    return high > 0 && text[high] == '/' && strchr(text + high + 1, '/') == NULL;
}

/* Such as 12/25, which is a valid LSN that hardly anyone means. */
static bool could_be_date(const char *text)
{
    size_t first = strspn(text, DIGITS);

    if (first > 2 || text[first] != '/' || strtoul(text, NULL, 10) == 0)
        return false;

    size_t second = strspn(text + first + 1, DIGITS);
    return second > 0 && second <= 2 && text[first + 1 + second] == '\0' &&
           strtoul(text + first + 1, NULL, 10) != 0;
}

static bool take_number(const char **at, int base, size_t most_digits, uint64_t *number)
{
    size_t digits = strspn(*at, base == 16 ? HEX_DIGITS : DIGITS);

    if (digits == 0 || digits > most_digits)
        return false;
    *number = strtoull(*at, NULL, base);
    *at += digits;
    return true;
}

static const char *parse_position(const char *at, cl_point *result)
{
    static const char malformed[] = "a position is LSN or LSN:SEQ, with up to eight hexadecimal "
                                    "digits on each side of the slash";
    uint64_t high, low;

    if (could_be_date(at))
        return "it may be a date or a position; write YYYY-MM-DD, or all eight digits after the "
               "slash";
    if (!take_number(&at, 16, 8, &high) || *at++ != '/' || !take_number(&at, 16, 8, &low))
        return malformed;
    *result = (cl_point){.kind = CL_POINT_POSITION, .lsn = high << 32 | low, .seq = CL_LAST_SEQ};
    if (*at == ':') {
        at++;
        if (!take_number(&at, 10, 19, &result->seq))
            return malformed;
    }
    return at[strspn(at, " \t\n")] == '\0' ? NULL : malformed;
}

changelog_status cl_point_parse(const char *text, cl_point *point, changelog_error *error)
{
    skip_spaces(&text);
    *point = (cl_point){.kind = CL_POINT_LATEST};
    if (cl_is_word(text, "latest"))
        return CHANGELOG_OK;
    if (looks_like_position(text))
        return refuse_unless_null(parse_position(text, point), error);
    if (lacks_leading_year(text))
        return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL,
                       "the order of day, month and year is ambiguous; write YYYY-MM-DD");
    point->kind = CL_POINT_TIME;

    const char *reason = parse_calendar(text, &point->micros);
    if (reason == UNRECOGNIZED)
        return parse_relative(text, &point->micros, error);
    return refuse_unless_null(reason, error);
}
