#include "common/point.h"

#include "common/duration.h"
#include "common/scan.h"
#include "common/settings.h"

#include <stdlib.h>
#include <time.h>

#define UNRECOGNIZED "its spelling is not recognized; write an LSN or a time"
#define DIGITS "0123456789"
#define HEX_DIGITS "0123456789abcdefABCDEF"

/*
 * Takes text that fits `form` and is not followed by a digit, and stores its numbers in turn. In a
 * form, a digit stands for that many digits, `n` for one or two, and `-` for any of the separators.
 */
static bool take_form(const char **at, const char *form, const char *separators, int *numbers)
{
    const char *next = *at;

    for (; *form; form++) {
        size_t digits = strspn(next, DIGITS);
        size_t wanted = *form == 'n' ? CL_MIN(digits, 2) : (size_t)(*form - '0');

        if (*form == '-') {
            if (!take_char(&next, separators))
                return false;
            continue;
        }
        if (digits == 0 || digits < wanted)
            return false;
        for (*numbers = 0; wanted > 0; wanted--, next++)
            *numbers = *numbers * 10 + (*next - '0');
        numbers++;
    }
    if (is_digit(*next))
        return false;
    *at = next;
    return true;
}

static bool take_date(const char **at, struct tm *fields)
{
    int parts[3];

    if (!take_form(at, "4-n-n", "-/", parts))
        return false;
    *fields = (struct tm){.tm_year = parts[0] - 1900, .tm_mon = parts[1] - 1, .tm_mday = parts[2]};
    take_char(at, "Tt");
    skip_spaces(at);
    return true;
}

/* Digits of the fraction beyond a microsecond are dropped. */
static bool take_clock(const char **at, struct tm *fields, int64_t *micros)
{
    int parts[2];

    if (!take_form(at, "n-2", ":", parts))
        return false;
    fields->tm_hour = parts[0];
    fields->tm_min = parts[1];

    bool has_seconds = take_form(at, "-2", ":", &fields->tm_sec);
    if (has_seconds && (**at == '.' || **at == ',') && is_digit((*at)[1])) {
        (*at)++;
        for (int64_t weight = MICROS / 10; is_digit(**at); weight /= 10, (*at)++)
            *micros += weight * (**at - '0');
    }
    skip_spaces(at);
    return true;
}

static bool take_zone(const char **at, long *seconds_east)
{
    static const char names[][4] = {"z", "utc", "gmt"};
    static const char offsets[][5] = {"n-2", "22", "12", "n"};
    long sign = **at == '-' ? -1 : 1;

    for (size_t i = 0; i < CL_LENGTH(names); i++)
        if (take_word(at, names[i]))
            return true;
    for (size_t i = 0; i < CL_LENGTH(offsets) && (**at == '+' || **at == '-'); i++) {
        const char *next = *at + 1;
        int parts[2] = {0};

        if (!take_form(&next, offsets[i], ":", parts))
            continue;
        if (parts[0] > 23 || parts[1] > 59)
            return false;
        *seconds_east = sign * (parts[0] * 3600L + parts[1] * 60L);
        skip_spaces(&next);
        *at = next;
        return true;
    }
    return false;
}

static long local_offset(time_t instant)
{
    struct tm fields;

    return localtime_r(&instant, &fields) != NULL ? fields.tm_gmtoff : 0;
}

/* Tries the offsets of the days before and after, since the clocks may change in between. */
static changelog_status find_local_offset(time_t wall, long *seconds_east, changelog_error *error)
{
    long earlier = local_offset(wall - DAY);
    long later = local_offset(wall + DAY);
    bool earlier_fits = local_offset(wall - earlier) == earlier;
    bool later_fits = later != earlier && local_offset(wall - later) == later;

    if (earlier_fits == later_fits)
        return refuse(error, "the local clocks skip or repeat that time, so it comes never or "
                             "twice; add an offset such as +01:00");
    *seconds_east = earlier_fits ? earlier : later;
    return CHANGELOG_OK;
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

/* Gives CHANGELOG_END if the text begins with neither a day nor a time of day. */
static changelog_status parse_calendar(const char *at, int64_t *micros, changelog_error *error)
{
    struct tm fields = {0};
    int64_t fraction = 0;
    long seconds_east = 0;
    int days_back = -1;
    time_t wall;

    bool has_date = take_date(&at, &fields);
    if (!has_date) {
        if (take_word(&at, "yesterday"))
            days_back = 1;
        else if (take_word(&at, "today"))
            days_back = 0;
    }

    bool has_clock = take_clock(&at, &fields, &fraction);
    if (!has_date && days_back < 0 && !has_clock)
        return CHANGELOG_END;

    bool has_zone = take_zone(&at, &seconds_east);
    if (cl_is_word(at, "am") || cl_is_word(at, "pm"))
        return refuse(error, "times are read on the 24-hour clock");
    if (!has_zone && is_letter(*at))
        return refuse(error, "the only zone known by name is UTC; write an offset such as +01:00");
    if (*at != '\0')
        return refuse(error, UNRECOGNIZED);

    tzset();
    if (!has_date)
        set_recent_date(&fields, CL_MAX(days_back, 0), has_zone, seconds_east);
    if (!wall_seconds(fields, &wall))
        return refuse(error, "there is no such date or time");
    if (!has_zone)
        CL_TRY(find_local_offset(wall, &seconds_east, error));
    *micros = (wall - seconds_east) * MICROS + fraction - CHANGELOG_EPOCH_MICROS;
    return CHANGELOG_OK;
}

static changelog_status parse_relative(const char *at, int64_t *micros, changelog_error *error)
{
    int64_t back = 0;

    if (!take_word(&at, "now")) {
        take_char(&at, "-");
        skip_spaces(&at);
        if (!is_digit(*at) && *at != '.')
            return refuse(error, UNRECOGNIZED);
        CL_TRY(cl_duration_take(&at, &back, error));
        take_word(&at, "ago");
    }
    *micros = cl_now() - back;
    return *at == '\0' ? CHANGELOG_OK : refuse(error, UNRECOGNIZED);
}

static bool lacks_leading_year(const char *at)
{
    int parts[2];

    if (!take_form(&at, "n-n", "-/.", parts))
        return false;
    return take_char(&at, "-/.");
}

/* Two runs of hexadecimal digits around a single slash; a date has two slashes. */
static bool looks_like_position(const char *text)
{
    size_t high = strspn(text, HEX_DIGITS);

    return high > 0 && text[high] == '/' && strchr(text + high + 1, '/') == NULL;
}

/* Such as 12/25, which is a valid LSN that hardly anyone means. */
static bool could_be_date(const char *at)
{
    int parts[2];

    if (!take_form(&at, "n-n", "/", parts))
        return false;
    return parts[0] > 0 && parts[1] > 0 && cl_is_word(at, "");
}

/* Takes a separator, unless it is "", and then a number of at most `most_digits`. */
static bool take_number(const char **at, const char *separator, int base, size_t most_digits,
                        uint64_t *number)
{
    if (!begins(*at, separator))
        return false;

    const char *first = *at + strlen(separator);
    size_t digits = strspn(first, base == 16 ? HEX_DIGITS : DIGITS);
    if (digits == 0 || digits > most_digits)
        return false;
    *number = strtoull(first, NULL, base);
    *at = first + digits;
    return true;
}

static changelog_status parse_position(const char *at, cl_point *point, changelog_error *error)
{
    uint64_t high = 0, low = 0;

    if (could_be_date(at))
        return refuse(error, "it may be a date or a position; write YYYY-MM-DD or X/00000000 to "
                             "show whether you mean a date or an LSN");
    take_number(&at, "", 16, 8, &high);

    bool has_lsn = take_number(&at, "/", 16, 8, &low);
    *point = (cl_point){.kind = CL_POINT_POSITION, .lsn = high << 32 | low, .seq = CL_LAST_SEQ};
    take_number(&at, ":", 10, 19, &point->seq);
    if (!has_lsn || !cl_is_word(at, ""))
        return refuse(error, "it is not an LSN or LSN:SEQ, which has up to eight hexadecimal "
                             "digits on each side of the slash");
    return CHANGELOG_OK;
}

changelog_status cl_point_parse(const char *text, cl_point *point, changelog_error *error)
{
    skip_spaces(&text);
    *point = (cl_point){.kind = CL_POINT_LATEST};
    if (cl_is_word(text, "latest"))
        return CHANGELOG_OK;
    if (looks_like_position(text))
        return parse_position(text, point, error);
    if (lacks_leading_year(text))
        return refuse(error, "the order of day, month and year is ambiguous; write YYYY-MM-DD");
    point->kind = CL_POINT_TIME;

    changelog_status status = parse_calendar(text, &point->micros, error);
    return status == CHANGELOG_END ? parse_relative(text, &point->micros, error) : status;
}

int64_t cl_micros_of(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000 - CHANGELOG_EPOCH_MICROS;
}

int64_t cl_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return cl_micros_of(now);
}
