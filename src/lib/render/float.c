/*
 * The shortest decimal that lies strictly between a float's two rounding boundaries, which is what
 * PostgreSQL prints. Short decimals take a quick path. The rest is Steele and White's digit
 * generation on exact integers.
 */
#include "lib/render/text.h"

#include "format/decimal_float.h"

/* Enough for 2^1076 times a few factors of ten. */
#define BIG_WORDS 36

typedef struct big {
    size_t count;
    uint32_t words[BIG_WORDS];
} big;

/* digits * 10^exponent */
typedef struct decimal {
    uint64_t digits;
    int exponent;
} decimal;

static big big_of(uint64_t number)
{
    return (big){number >> 32 ? 2 : 1, {(uint32_t)number, (uint32_t)(number >> 32)}};
}

static void multiply(big *number, uint32_t factor)
{
    uint64_t carry = 0;

    for (size_t i = 0; i < number->count; i++, carry >>= 32) {
        carry += (uint64_t)number->words[i] * factor;
        number->words[i] = (uint32_t)carry;
    }
    if (carry)
        number->words[number->count++] = (uint32_t)carry;
}

static void scale(big *number, uint32_t base, int power)
{
    while (power > 0) {
        uint32_t factor = 1;

        for (; power > 0 && factor <= UINT32_MAX / 10; power--)
            factor *= base;
        multiply(number, factor);
    }
}

/* The sign of a + b - c. Words beyond a number's count are zero. */
static int compare_sum(const big *a, const big *b, const big *c)
{
    size_t count = CL_MAX(CL_MAX(a->count, c->count), b ? b->count : 0);
    int64_t carry = 0;
    bool nonzero = false;

    for (size_t i = 0; i < count; i++) {
        carry += (int64_t)a->words[i] + (b ? b->words[i] : 0) - c->words[i];
        nonzero |= (uint32_t)carry != 0;
        carry = (carry - (uint32_t)carry) / (INT64_C(1) << 32);
    }
    return carry ? (int)carry : nonzero;
}

static void subtract(big *a, const big *b)
{
    uint64_t borrow = 0;

    for (size_t i = 0; i < a->count; i++) {
        uint64_t difference = (uint64_t)a->words[i] - b->words[i] - borrow;

        a->words[i] = (uint32_t)difference;
        borrow = difference >> 63;
    }
}

/* The float is mantissa * 2^exponent. At a power of two, the gap below is half the gap above. */
static decimal shortest(uint64_t mantissa, int exponent, bool narrow_below)
{
    /* The value is rest / unit, and the boundaries lie below / unit and above / unit from it. */
    big rest = big_of(mantissa * 4);
    big unit = big_of(4);
    big above = big_of(2);
    big below = big_of(narrow_below ? 1 : 2);
    big *numerators[] = {&rest, &above, &below};
    decimal result = {0, (int)((exponent + 63 - __builtin_clzll(mantissa)) * 0.30103) - 1};
    bool low = false;
    bool high = false;

    for (size_t i = 0; i < CL_LENGTH(numerators); i++) {
        scale(numerators[i], 2, exponent);
        scale(numerators[i], 10, -result.exponent);
    }
    scale(&unit, 2, -exponent);
    scale(&unit, 10, result.exponent);
    for (; compare_sum(&rest, &above, &unit) > 0; result.exponent++)
        multiply(&unit, 10);

    for (; !low && !high; result.exponent--) {
        for (size_t i = 0; i < CL_LENGTH(numerators); i++)
            multiply(numerators[i], 10);
        for (result.digits *= 10; compare_sum(&rest, NULL, &unit) >= 0; result.digits++)
            subtract(&rest, &unit);
        low = compare_sum(&rest, NULL, &below) < 0;
        high = compare_sum(&rest, &above, &unit) > 0;
    }
    if (low && high) {
        int side = compare_sum(&rest, &rest, &unit);

        high = side > 0 || (side == 0 && result.digits % 2);
    }
    result.digits += high;
    return result;
}

/* Decimals this short are further apart than floats, so one that reads back is the shortest. */
static bool short_decimal(changelog_kind kind, int64_t bits, decimal *result)
{
    int64_t integer;
    int places = cl_floats_to_decimals(kind, &bits, 1, &integer);

    if (places < 0 || (kind == CHANGELOG_KIND_FLOAT32 && integer >= 1000000))
        return false;
    *result = (decimal){(uint64_t)integer, -places};
    return true;
}

static void put_layout(cl_text *out, decimal number, int most_whole_digits)
{
    char digits[24];
    cl_text spelled = {digits, sizeof(digits), 0};
    int count;
    int point;

    for (; number.digits && number.digits % 10 == 0; number.exponent++)
        number.digits /= 10;
    cl_put_digits(&spelled, number.digits, 1);
    count = (int)spelled.size;
    point = count + number.exponent;
    if (point < -3 || point > most_whole_digits) {
        cl_put_char(out, digits[0]);
        if (count > 1)
            cl_put_char(out, '.');
        cl_put_bytes(out, digits + 1, (size_t)count - 1);
        cl_put(out, point > 0 ? "e+" : "e-");
        cl_put_digits(out, cl_magnitude(point - 1), 2);
        return;
    }
    for (int place = CL_MIN(point - 1, 0); place < CL_MAX(point, count); place++) {
        if (place == point)
            cl_put_char(out, '.');
        cl_put_char(out, (char)(place >= 0 && place < count ? digits[place] : '0'));
    }
}

void cl_put_float(cl_text *out, changelog_kind kind, int64_t bits)
{
    bool single = kind == CHANGELOG_KIND_FLOAT32;
    int fraction_bits = single ? 23 : 52;
    int highest_field = single ? 255 : 2047;
    uint64_t sign = UINT64_C(1) << (single ? 31 : 63);
    uint64_t unsigned_bits = (uint64_t)bits & ~sign;
    uint64_t fraction = unsigned_bits & ((UINT64_C(1) << fraction_bits) - 1);
    int field = (int)(unsigned_bits >> fraction_bits);
    decimal number;

    if (field == highest_field && fraction) {
        cl_put(out, "NaN");
        return;
    }
    if ((uint64_t)bits & sign)
        cl_put_char(out, '-');
    if (field == highest_field) {
        cl_put(out, "Infinity");
        return;
    }
    if (!short_decimal(kind, (int64_t)unsigned_bits, &number))
        number = shortest(fraction | (uint64_t)(field > 0) << fraction_bits,
                          CL_MAX(field, 1) - highest_field / 2 - fraction_bits,
                          fraction == 0 && field > 1);
    put_layout(out, number, single ? 6 : 15);
}
