#include "capture/catalog/value_text.h"

#include <stdlib.h>

#include "common/program/text.h"
#include "common/utf8.h"

#define MICROS_PER_DAY UINT64_C(86400000000)

enum { MOST_DIGITS = 19, LONGEST_FLOAT = 32, EXACT_DIGITS = 15, LAST_YEAR = 5874897 };

/* Sums are unsigned, so that damaged text makes them wrap and does no harm. */
typedef struct scanner {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
} scanner;

static inline bool take(scanner *in, char wanted)
{
    bool found = in->at < in->end && *in->at == (uint8_t)wanted;

    in->at += found;
    return found;
}

static inline void expect(scanner *in, char wanted)
{
    in->failed |= !take(in, wanted);
}

static inline bool take_word(scanner *in, const char *word)
{
    size_t size = strlen(word);
    bool found = (size_t)(in->end - in->at) >= size && memcmp(in->at, word, size) == 0;

    in->at += found ? size : 0;
    return found;
}

static inline uint64_t take_digits(scanner *in)
{
    const uint8_t *at = in->at;
    uint64_t number = 0;

    for (; at < in->end && (uint8_t)(*at - '0') <= 9; at++)
        number = number * 10 + (*at - '0');
    in->failed |= at == in->at || at - in->at > MOST_DIGITS;
    in->at = at;
    return number;
}

static inline bool take_minus(scanner *in)
{
    return !take(in, '+') && take(in, '-');
}

static inline int64_t take_integer(scanner *in)
{
    bool negative = take(in, '-');
    uint64_t number = take_digits(in);

    in->failed |= number > (uint64_t)INT64_MAX + negative;
    return (int64_t)(negative ? -number : number);
}

/* HH[:MM[:SS]] */
static uint64_t take_seconds(scanner *in)
{
    uint64_t seconds = take_digits(in) * 3600;

    seconds += take(in, ':') ? take_digits(in) * 60 : 0;
    return seconds + (take(in, ':') ? take_digits(in) : 0);
}

static uint64_t take_clock(scanner *in)
{
    uint64_t micros = take_seconds(in) * 1000000;

    if (!take(in, '.'))
        return micros;

    const uint8_t *first = in->at;
    uint64_t fraction = take_digits(in);
    in->failed |= in->at - first > 6;
    for (ptrdiff_t places = in->at - first; places < 6; places++)
        fraction *= 10;
    return micros + fraction;
}

/* Days since 2000. A date before Christ says so at the end of the text, which this takes too. */
static int64_t take_date(scanner *in)
{
    enum { ERA = 400, DAYS_PER_ERA = 146097, ERAS_BEFORE = 12, DAYS_TO_2000 = 730425 };
    bool is_bc = in->end - in->at > 3 && memcmp(in->end - 3, " BC", 3) == 0;
    uint64_t written = take_digits(in);
    uint64_t month = take(in, '-') ? take_digits(in) : 0;
    uint64_t day = take(in, '-') ? take_digits(in) : 0;

    in->end -= is_bc ? 3 : 0;
    in->failed |=
        written > (is_bc ? ERAS_BEFORE * ERA : LAST_YEAR) || month - 1 > 11 || day - 1 > 30;
    if (in->failed)
        return 0;

    /* Counted from March, a leap day is the last of its year. */
    int64_t year =
        (is_bc ? 1 - (int64_t)written : (int64_t)written) - (month < 3) + ERAS_BEFORE * ERA;
    int64_t day_of_year = (int64_t)((153 * ((month + 9) % 12) + 2) / 5 + day - 1);
    return year * 365 + year / 4 - year / 100 + year / ERA + day_of_year -
           (int64_t)ERAS_BEFORE * DAYS_PER_ERA - DAYS_TO_2000;
}

static int64_t take_moment(scanner *in, changelog_kind kind)
{
    int64_t highest = kind == CHANGELOG_KIND_DATE ? INT32_MAX : INT64_MAX;

    if (take_word(in, "infinity"))
        return highest;
    if (take_word(in, "-infinity"))
        return -highest - 1;

    int64_t days = take_date(in);
    if (kind == CHANGELOG_KIND_DATE)
        return days;
    expect(in, ' ');

    uint64_t micros = (uint64_t)days * MICROS_PER_DAY + take_clock(in);
    in->failed |= kind == CHANGELOG_KIND_TIMESTAMPTZ && !take_word(in, "+00");
    return (int64_t)micros;
}

static void take_time(scanner *in, bool has_zone, cl_cell *cell)
{
    uint64_t micros = take_clock(in);
    bool is_west = has_zone && take_minus(in);
    uint64_t zone = has_zone ? take_seconds(in) : 0;

    in->failed |= micros > MICROS_PER_DAY;
    cl_set_number(cell, (int64_t)micros, (int32_t)(is_west ? -zone : zone), 0);
}

/* As in "1 year -2 mons +3 days -04:05:06.7". */
static void take_interval(scanner *in, cl_cell *cell)
{
    uint64_t months = 0;
    uint64_t days = 0;
    uint64_t micros = 0;

    do {
        uint64_t sign = take_minus(in) ? UINT64_MAX : 1;
        const uint8_t *first = in->at;
        uint64_t number = sign * take_digits(in);

        if (take_word(in, " year")) {
            months += 12 * number;
        } else if (take_word(in, " mon")) {
            months += number;
        } else if (take_word(in, " day")) {
            days = number;
        } else {
            in->at = first;
            micros = sign * take_clock(in);
            break;
        }
        take(in, 's');
    } while (take(in, ' '));
    cl_set_number(cell, (int64_t)micros, (int32_t)days, (int32_t)months);
}

/* Digits with at most one point among them, if they fit the lanes of a numeric. */
static bool read_decimal(cl_span text, cl_cell *cell)
{
    bool negative = text.size > 0 && text.data[0] == '-';
    int64_t unscaled = 0;
    size_t scale = 0;

    for (size_t i = negative; i < text.size; i++) {
        if (text.data[i] == '.' && scale == 0 && i + 1 < text.size)
            scale = text.size - i - 1;
        else if ((uint8_t)(text.data[i] - '0') > 9 ||
                 __builtin_mul_overflow(unscaled, 10, &unscaled) ||
                 __builtin_add_overflow(unscaled, text.data[i] - '0', &unscaled))
            return false;
    }
    cl_set_number(cell, negative ? -unscaled : unscaled, (int32_t)scale, 0);
    return text.size > negative &&
           scale <= (size_t)cl_rules_of(CHANGELOG_KIND_NUMERIC)->range[1].high;
}

static bool read_float(changelog_kind kind, cl_span text, cl_cell *cell)
{
    static const double powers[EXACT_DIGITS] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                                1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
    union {
        double wide;
        int64_t wide_bits;
        float narrow;
        uint32_t narrow_bits;
    } number;
    char copy[LONGEST_FLOAT + 1] = "";
    char *end = copy + text.size % sizeof(copy);

    if (text.size == 0 || text.size > LONGEST_FLOAT)
        return false;
    memcpy(copy, text.data, text.size);
    if (kind == CHANGELOG_KIND_FLOAT32)
        number.narrow = strtof(copy, &end);
    /* Both sides of this division are exact, so it rounds as strtod does, and much sooner. */
    else if (text.size <= EXACT_DIGITS && read_decimal(text, cell) && cell->number != 0)
        number.wide = (double)cell->number / powers[cell->more[0]];
    else
        number.wide = strtod(copy, &end);
    cl_set_number(cell, kind == CHANGELOG_KIND_FLOAT32 ? number.narrow_bits : number.wide_bits, 0,
                  0);
    return end == copy + text.size;
}

/* Takes pairs of digits. A UUID has dashes between some. */
static void take_hex(scanner *in, cl_arena *room, cl_cell *cell)
{
    static const uint8_t successors[256] = {['0'] = 1, 2,  3,          4,  5,  6,  7,  8,
                                            9,         10, ['a'] = 11, 12, 13, 14, 15, 16};
    uint8_t *bytes = allocated(cl_arena_alloc(room, (size_t)(in->end - in->at) / 2));
    const uint8_t *at = in->at;
    size_t size = 0;

    while (in->end - at >= 2 && successors[at[0]] && successors[at[1]]) {
        bytes[size++] = (uint8_t)((successors[at[0]] - 1) << 4 | (successors[at[1]] - 1));
        at += 2;
        at += at < in->end && *at == '-';
    }
    in->at = at;
    cl_set_string(cell, CL_BIN, (cl_span){bytes, size});
}

static bool keep_text(changelog_kind kind, cl_span text, cl_cell *cell)
{
    cl_set_string(cell, CL_STR, text);
    return cl_string_is_valid(kind, CL_STR, text);
}

bool value_of_text(changelog_kind kind, cl_span text, cl_arena *room, cl_cell *cell)
{
    scanner in = {text.data, text.data + text.size, false};

    switch (kind) {
    case CHANGELOG_KIND_BOOL:
        cl_set_number(cell, cl_span_is(text, "t"), 0, 0);
        return cell->number || cl_span_is(text, "f");
    case CHANGELOG_KIND_INT16:
    case CHANGELOG_KIND_INT32:
    case CHANGELOG_KIND_INT64:
        cl_set_number(cell, take_integer(&in), 0, 0);
        in.failed |= (kind == CHANGELOG_KIND_INT16 && cell->number != (int16_t)cell->number) ||
                     (kind == CHANGELOG_KIND_INT32 && cell->number != (int32_t)cell->number);
        break;
    case CHANGELOG_KIND_FLOAT32:
    case CHANGELOG_KIND_FLOAT64:
        return read_float(kind, text, cell);
    case CHANGELOG_KIND_NUMERIC:
        return read_decimal(text, cell) || keep_text(kind, text, cell);
    case CHANGELOG_KIND_BYTEA:
        in.failed = !take_word(&in, "\\x");
        take_hex(&in, room, cell);
        break;
    case CHANGELOG_KIND_UUID:
        take_hex(&in, room, cell);
        in.failed = cell->size != CL_UUID_SIZE;
        break;
    case CHANGELOG_KIND_DATE:
    case CHANGELOG_KIND_TIMESTAMP:
    case CHANGELOG_KIND_TIMESTAMPTZ:
        cl_set_number(cell, take_moment(&in, kind), 0, 0);
        in.failed |= kind == CHANGELOG_KIND_DATE && cell->number != (int32_t)cell->number;
        break;
    case CHANGELOG_KIND_TIME:
    case CHANGELOG_KIND_TIMETZ:
        take_time(&in, kind == CHANGELOG_KIND_TIMETZ, cell);
        break;
    case CHANGELOG_KIND_INTERVAL:
        if (keep_text(kind, text, cell))
            return true;
        take_interval(&in, cell);
        break;
    default:
        cl_set_string(cell, cl_is_utf8(text) ? CL_STR : CL_BIN, text);
        return true;
    }
    return !in.failed && in.at == in.end;
}
