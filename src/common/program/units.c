#include "common/program/units.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/program/text.h"

static const char *const size_units[] = {"B", "kB", "MB", "GB", "TB"};

CL_PRINTF(1) static short_text formatted(const char *format, ...)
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

    for (; amount >= 1024 && unit + 1 < CL_LENGTH(size_units); unit++)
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
