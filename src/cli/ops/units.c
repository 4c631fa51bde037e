#include "ops/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "moment.h"
#include "report.h"

static const char *const size_units[] = {"B", "kB", "MB", "GB", "TB"};

PRINTF_LIKE(1, 2) static short_text formatted(const char *format, ...)
{
    short_text result;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(result.text, sizeof(result.text), format, arguments);
    va_end(arguments);
    return result;
}

short_text size_text(int64_t bytes)
{
    double amount = (double)bytes;
    size_t unit = 0;

    for (; amount >= 1024 && unit + 1 < lengthof(size_units); unit++)
        amount /= 1024;
    return formatted("%.*f %s", unit > 0, amount, size_units[unit]);
}

short_text duration_text(int64_t micros)
{
    int64_t seconds = micros / MICROS_PER_SECOND;

    if (seconds < 60)
        return formatted("%.1f s", (double)micros / MICROS_PER_SECOND);
    if (seconds < 3600)
        return formatted("%" PRId64 " min %" PRId64 " s", seconds / 60, seconds % 60);
    return formatted("%" PRId64 " h %" PRId64 " min", seconds / 3600, seconds / 60 % 60);
}

short_text time_text(int64_t micros)
{
    short_text result;

    changelog_time_text(micros, result.text, sizeof(result.text));
    return result;
}

short_text lsn_text(uint64_t lsn)
{
    short_text result;

    changelog_lsn_text(lsn, result.text, sizeof(result.text));
    return result;
}

short_text count_text(uint64_t count, const char *noun)
{
    return formatted("%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static bool refuse(const char *name, const char *text, const char *reason)
{
    report_error("invalid value \"%s\" for --%s: %s", text, name, reason);
    return false;
}

/* "GB" may also be written "G" or "GiB", in any letter case. */
static bool is_unit(const char *text, const char *unit)
{
    return strcasecmp(text, unit) == 0 || (strncasecmp(text, unit, 1) == 0 &&
                                           (text[1] == '\0' || strcasecmp(text + 1, "iB") == 0));
}

bool size_option(const char *name, const char *text, int64_t *bytes)
{
    char *rest;
    double amount = strtod(text, &rest);
    bool plain = rest > text && strspn(text, "0123456789.") == (size_t)(rest - text);

    rest += strspn(rest, " ");
    for (size_t i = 0; plain && i < lengthof(size_units) && amount < 0x1p62; i++) {
        if (*rest == '\0' || is_unit(rest, size_units[i])) {
            *bytes = (int64_t)amount;
            return true;
        }
        amount *= 1024;
    }
    return refuse(name, text, "give a size, such as 500MB or 10GB");
}

bool duration_option(const char *name, const char *text, int64_t *micros)
{
    const char *reason = duration_parse(text, micros);

    if (reason == NULL)
        return true;
    report_error("invalid value \"%s\" for --%s: give a duration, such as 90s, 5min or 2h (%s)",
                 text, name, reason);
    return false;
}

bool count_option(const char *name, const char *text, int64_t *count)
{
    *count = strtoll(text, NULL, 10);
    return (*text != '\0' && text[strspn(text, "0123456789")] == '\0') ||
           refuse(name, text, "give a whole number");
}
