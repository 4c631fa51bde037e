#include "bound.h"

#include "moment.h"
#include "report.h"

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

static const char *parse_position(const char *at, bound *result)
{
    static const char malformed[] = "a position is LSN or LSN:SEQ, with up to eight hexadecimal "
                                    "digits on each side of the slash";
    uint64_t high, low;

    if (could_be_date(at))
        return "it may be a date or a position; write YYYY-MM-DD, or all eight digits after the "
               "slash";
    if (!take_number(&at, 16, 8, &high) || *at++ != '/' || !take_number(&at, 16, 8, &low))
        return malformed;
    *result = (bound){.kind = BOUND_POSITION, .lsn = high << 32 | low, .seq = BOUND_LAST_SEQ};
    if (*at == ':') {
        at++;
        if (!take_number(&at, 10, 19, &result->seq))
            return malformed;
    }
    return at[strspn(at, " \t\n")] == '\0' ? NULL : malformed;
}

bool bound_parse(const char *option, const char *text, bound *result)
{
    const char *start = text + strspn(text, " \t\n");

    *result = (bound){.kind = BOUND_TIME};

    const char *problem = looks_like_position(start) ? parse_position(start, result)
                                                     : moment_parse(start, &result->micros);
    if (problem == NULL)
        return true;
    report_error("invalid value \"%s\" for %s: %s", text, option, problem);
    report_hint("Give a position such as 0/1A2B3C8, or a time such as \"2026-03-01 10:00\", "
                "2026-03-01T10:00:00Z, yesterday or \"15 minutes ago\".");
    return false;
}

bool bound_is_passed(const bound *limit, const changelog_transaction *txn, uint64_t seq)
{
    int64_t micros;

    if (limit->kind == BOUND_NONE)
        return false;
    if (limit->kind == BOUND_TIME)
        return changelog_transaction_time(txn, &micros) && micros > limit->micros;

    uint64_t lsn = changelog_transaction_lsn(txn);
    return lsn != limit->lsn ? lsn > limit->lsn : seq > limit->seq;
}

bool bound_is_after(const bound *first, const bound *second)
{
    if (first->kind != second->kind || first->kind == BOUND_NONE)
        return false;
    if (first->kind == BOUND_TIME)
        return first->micros > second->micros;
    return first->lsn != second->lsn ? first->lsn > second->lsn : first->seq > second->seq;
}
