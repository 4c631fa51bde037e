/*
 * The server keeps the layout of numeric to itself, but pg_upgrade depends on it never changing:
 * a header word, in the long form a weight, and then digits in base 10,000.
 */
#include "plugin/numeric.h"

#define FORM_MASK 0xC000
#define FORM_NEGATIVE 0x4000
#define FORM_SHORT 0x8000
#define FORM_SPECIAL 0xC000

typedef struct Header {
    bool negative;
    int scale;
    int weight; /* the power of 10,000 that the first digit stands for */
    size_t words;
} Header;

static uint16_t word_at(cl_span stored, size_t index)
{
    uint16_t word;

    memcpy(&word, stored.data + 2 * index, sizeof(word));
    return word;
}

static Header read_header(cl_span stored)
{
    int word = word_at(stored, 0);

    if ((word & FORM_MASK) == FORM_SHORT)
        return (Header){word & 0x2000, word >> 7 & 0x3F, (word & 0x3F) - (word & 0x40), 1};
    return (Header){(word & FORM_MASK) == FORM_NEGATIVE, word & 0x3FFF, (int16_t)word_at(stored, 1),
                    2};
}

static bool shift_in(int64_t *number, int64_t factor, int64_t digit)
{
    return !__builtin_mul_overflow(*number, factor, number) &&
           !__builtin_add_overflow(*number, digit, number);
}

bool numeric_to_lanes(cl_span stored, cl_cell *cell)
{
    static const int powers[] = {1, 10, 100, 1000, 10000};
    int64_t unscaled = 0;
    Header header;
    int places; /* decimal places that the result still lacks */

    if ((word_at(stored, 0) & FORM_MASK) == FORM_SPECIAL)
        return false;
    header = read_header(stored);
    places = 4 * (header.weight + 1) + header.scale;
    for (size_t i = header.words; i < stored.size / 2; i++, places -= 4) {
        unsigned digit = word_at(stored, i);

        if (places >= 4) {
            if (!shift_in(&unscaled, 10000, digit))
                return false;
        } else if (places <= 0 || digit % powers[4 - places] ||
                   !shift_in(&unscaled, powers[places], digit / powers[4 - places])) {
            return false;
        }
    }
    for (; places > 0 && unscaled; places--)
        if (!shift_in(&unscaled, 10, 0))
            return false;
    cl_set_number(cell, header.negative ? -unscaled : unscaled, header.scale, 0);
    return true;
}
