/* Reading typed text through a cursor, for the parsers of durations and points in time. */
#ifndef CL_SCAN_H
#define CL_SCAN_H

#include "common/memory.h"

#include <ctype.h>
#include <strings.h>

#define MICROS INT64_C(1000000)
#define DAY (24 * 3600L)

/* Each `take` function moves the cursor past what it reads, and leaves it alone on false. */

static inline void skip_spaces(const char **at)
{
    while (isspace((unsigned char)**at))
        (*at)++;
}

static inline bool take_char(const char **at, const char *choices)
{
    if (**at == '\0' || strchr(choices, **at) == NULL)
        return false;
    (*at)++;
    return true;
}

static inline bool take_word(const char **at, const char *word)
{
    size_t length = strlen(word);

    if (strncasecmp(*at, word, length) != 0 || isalpha((unsigned char)(*at)[length]))
        return false;
    *at += length;
    skip_spaces(at);
    return true;
}

static inline bool take_digits(const char **at, int fewest, int most, int *number)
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
static inline int64_t take_fraction(const char **at)
{
    int64_t fraction = 0;

    if (**at != '.' || !isdigit((unsigned char)(*at)[1]))
        return 0;
    (*at)++;
    for (int64_t weight = MICROS / 10; isdigit((unsigned char)**at); weight /= 10)
        fraction += weight * (*(*at)++ - '0');
    return fraction;
}

#endif
