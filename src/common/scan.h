/*
 * Reading typed text through a cursor, for the parsers in this folder. Nothing here depends on the
 * locale. Each `take` function moves the cursor past what it reads, and leaves it alone on false.
 */
#ifndef CL_SCAN_H
#define CL_SCAN_H

#include "common/error.h"
#include "common/memory.h"

#define MICROS INT64_C(1000000)
#define DAY (24 * 3600L)

static inline changelog_status refuse(changelog_error *error, const char *reason)
{
    return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, "%s", reason);
}

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline char lower(char character)
{
    return (char)(character >= 'A' && character <= 'Z' ? character + ('a' - 'A') : character);
}

static inline bool is_letter(char character)
{
    return lower(character) >= 'a' && lower(character) <= 'z';
}

static inline bool begins(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* No-break spaces and byte order marks count as spaces, because pasted text often has them. */
static inline size_t space_size(const char *at)
{
    if (*at && strchr(" \t\r\n\f\v", *at))
        return 1;
    return begins(at, "\xC2\xA0") ? 2 : begins(at, "\xEF\xBB\xBF") ? 3 : 0;
}

static inline void skip_spaces(const char **at)
{
    while (space_size(*at))
        *at += space_size(*at);
}

static inline bool take_char(const char **at, const char *choices)
{
    if (**at == '\0' || strchr(choices, **at) == NULL)
        return false;
    (*at)++;
    return true;
}

/* Takes a whole word in any letter case, and the spaces after it. `word` is in lower case. */
static inline bool take_word(const char **at, const char *word)
{
    const char *next = *at;

    for (; *word; word++, next++)
        if (lower(*next) != *word)
            return false;
    if (is_letter(*next))
        return false;
    skip_spaces(&next);
    *at = next;
    return true;
}

/* Takes a number such as 12, 1.5 or .5, and the spaces after it. */
static inline bool take_decimal(const char **at, double *number)
{
    double divisor = 1;

    if (!is_digit((*at)[**at == '.']))
        return false;
    for (*number = 0; is_digit(**at); (*at)++)
        *number = *number * 10 + (**at - '0');
    take_char(at, ".");
    for (; is_digit(**at); (*at)++) {
        divisor *= 10;
        *number += (**at - '0') / divisor;
    }
    skip_spaces(at);
    return true;
}

#endif
