#include "moment.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "buffer.h"

#define MICROS INT64_C(1000000)
#define DAY (24 * 3600L)

static const char UNRECOGNIZED[] = "its spelling is not recognized";

/* Each `take` function moves the cursor past what it reads, and leaves it alone on false. */

static void skip_spaces(const char **at)
{
    while (isspace((unsigned char)**at))
        (*at)++;
}

static bool take_char(const char **at, const char *choices)
{
    if (**at == '\0' || strchr(choices, **at) == NULL)
        return false;
    (*at)++;
    return true;
}

static bool take_word(const char **at, const char *word)
{
    size_t length = strlen(word);

    if (strncasecmp(*at, word, length) != 0 || isalpha((unsigned char)(*at)[length]))
        return false;
    *at += length;
    skip_spaces(at);
    return true;
}

static bool take_digits(const char **at, int fewest, int most, int *number)
{
    int count = 0;
    int value = 0;

    for (; count < most && isdigit((unsigned char)(*at)[count]); count++)
        value = value * 10 + ((*at)[count] - '0');
    if (count < fewest)
        return false;
    *at += count;
    *number = value;
    return true;
}

/* In millionths; further digits are dropped. */
static int64_t take_fraction(const char **at)
{
    int64_t fraction = 0;

    if (**at != '.' || !isdigit((unsigned char)(*at)[1]))
        return 0;
    (*at)++;
    for (int64_t weight = MICROS / 10; isdigit((unsigned char)**at); weight /= 10)
        fraction += weight * (*(*at)++ - '0');
    return fraction;
}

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

    for (size_t i = 0; i < lengthof(units); i++)
        for (const char *const *name = units[i].names; *name != NULL; name++)
            if (take_word(at, *name))
                return units[i].seconds;
    return 0;
}

static const char *read_duration(const char **at, int64_t *micros)
{
    int count;

    *micros = 0;
    do {
        if (!take_digits(at, 1, 9, &count))
            return UNRECOGNIZED;

        int64_t amount = count * MICROS + take_fraction(at);
        skip_spaces(at);
        if (**at == '\0')
            return "a number needs a unit, such as 30s or 30d";
        if (**at == 'M' && !isalpha((unsigned char)(*at)[1]))
            return "M may mean minutes or months; write min for minutes, or days: 6min or 180d";
        if (strncasecmp(*at, "mo", 2) == 0 || tolower((unsigned char)**at) == 'y')
            return "months and years vary in length; write days";

        int64_t seconds = take_unit(at);
        if (seconds == 0)
            return UNRECOGNIZED;
        if (amount > (INT64_MAX - *micros) / seconds)
            return "it is too long a time";
        *micros += amount * seconds;
    } while (isdigit((unsigned char)**at));
    return NULL;
}

const char *duration_parse(const char *text, int64_t *micros)
{
    skip_spaces(&text);

    const char *problem = read_duration(&text, micros);
    return problem == NULL && *text != '\0' ? UNRECOGNIZED : problem;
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

static const char *parse_relative(const char *at, int64_t *micros)
{
    struct timespec now;
    int64_t back = 0;

    if (!take_word(&at, "now")) {
        take_char(&at, "-");

        const char *problem = read_duration(&at, &back);
        if (problem != NULL)
            return problem;
        take_word(&at, "ago");
    }
    clock_gettime(CLOCK_REALTIME, &now);
    *micros = now.tv_sec * MICROS + now.tv_nsec / 1000 - CHANGELOG_EPOCH_MICROS - back;
    return *at == '\0' ? NULL : UNRECOGNIZED;
}

static bool lacks_leading_year(const char *at)
{
    int part;

    return take_digits(&at, 1, 2, &part) && take_char(&at, "-/.") &&
           take_digits(&at, 1, 2, &part) && take_char(&at, "-/.");
}

const char *moment_parse(const char *text, int64_t *micros)
{
    skip_spaces(&text);
    if (lacks_leading_year(text))
        return "the order of day, month and year is ambiguous; write YYYY-MM-DD";

    const char *problem = parse_calendar(text, micros);
    return problem == UNRECOGNIZED ? parse_relative(text, micros) : problem;
}
