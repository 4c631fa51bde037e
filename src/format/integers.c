#include "format/integers.h"

#include "format/kernels.h"

enum { FORM_OFFSETS, FORM_DELTAS, FORM_DICTIONARY };

/* About what the outer array of a form costs. */
#define FORM_OVERHEAD_BITS 64
#define DICTIONARY_MOST 256
#define DICTIONARY_SLOT_BITS 10

/* Each value is base + step * offset, and each offset fits in `width` bits. */
typedef struct layout {
    int64_t base;
    uint64_t step;
    unsigned width;
    uint64_t range;
} layout;

static unsigned bits_for(uint64_t number)
{
    return number ? 64 - (unsigned)__builtin_clzll(number) : 0;
}

/* Divides a multiple of a number by multiplying, which is several times faster. */
typedef struct divisor {
    unsigned twos;
    uint64_t inverse; /* of its odd part, modulo 2^64 */
    uint64_t largest_quotient;
} divisor;

static divisor divisor_of(uint64_t number)
{
    unsigned twos = (unsigned)__builtin_ctzll(number);
    uint64_t odd = number >> twos;
    uint64_t inverse = odd;

    /* Newton's method doubles the number of right bits, which is 3 at first. */
    for (int i = 0; i < 5; i++)
        inverse *= 2 - odd * inverse;
    return (divisor){twos, inverse, UINT64_MAX / number};
}

/* Above `largest_quotient` if the number is no multiple. */
static uint64_t divide(uint64_t number, divisor by)
{
    uint64_t product = number * by.inverse;

    return product >> by.twos | product << (-by.twos & 63);
}

static uint64_t common_step(const int64_t *values, size_t count, int64_t base, uint64_t step)
{
    divisor by = divisor_of(step);

    for (size_t i = 0; i < count && step > 1; i++) {
        uint64_t rest = (uint64_t)values[i] - (uint64_t)base;

        if (divide(rest, by) <= by.largest_quotient)
            continue;
        while (rest) {
            uint64_t next = step % rest;

            step = rest;
            rest = next;
        }
        by = divisor_of(step);
    }
    return step;
}

/* Looks for a step only in a range up to `widest`. */
static layout plan(const cl_encoder *encoder, const int64_t *values, size_t count, uint64_t widest)
{
    cl_bounds bounds = cl_best_kernels()->bounds(values, count);
    uint64_t range = (uint64_t)bounds.high - (uint64_t)bounds.low;
    layout result = {.base = bounds.low, .step = 1};

    if (range > 1 && range <= widest && !(encoder->without & CL_WITHOUT_STEPS))
        result.step = common_step(values, count, bounds.low, range);
    result.range = range;
    result.width = bits_for(result.step > 1 ? range / result.step : range);
    if (encoder->without & CL_WITHOUT_PARTIAL_BYTES)
        result.width = (result.width + 7) & ~7U;
    return result;
}

static void write_offsets(cl_encoder *encoder, const int64_t *values, size_t count, layout how)
{
    uint64_t *offsets;
    uint8_t *bytes;

    if (how.width == 0) {
        cl_pack_int(encoder->out, how.base);
        return;
    }
    cl_pack_array(encoder->out, 5);
    cl_pack_int(encoder->out, FORM_OFFSETS);
    cl_pack_int(encoder->out, how.base);
    cl_pack_int(encoder->out, (int64_t)how.step);
    cl_pack_uint(encoder->out, how.width);
    offsets = cl_encoder_alloc(encoder, count * sizeof(*offsets));
    bytes = cl_pack_bin_space(encoder->out, cl_packed_size(count, how.width));
    if (!offsets || !bytes)
        return;
    for (size_t i = 0; i < count; i++)
        offsets[i] = (uint64_t)values[i] - (uint64_t)how.base;
    if (how.step > 1) {
        divisor by = divisor_of(how.step);

        for (size_t i = 0; i < count; i++)
            offsets[i] = divide(offsets[i], by);
    }
    cl_best_kernels()->pack(offsets, count, how.width, bytes);
}

static bool read_offsets(cl_cursor *in, int64_t *values, size_t count)
{
    uint64_t base = (uint64_t)cl_read_int(in);
    uint64_t step = (uint64_t)cl_read_int(in);
    unsigned width = (unsigned)cl_read_uint(in, 64);
    cl_span bytes = cl_read_bytes(in);
    uint64_t *offsets = (uint64_t *)values;

    if (in->fault || width == 0 || bytes.size != cl_packed_size(count, width))
        return cl_malformed(in, "packed integers have the wrong size");
    cl_best_kernels()->unpack(bytes.data, count, width, step == 1 ? base : 0, offsets);
    for (size_t i = 0; step != 1 && i < count; i++)
        offsets[i] = base + offsets[i] * step;
    return true;
}

/* Returns the number of distinct values, or 0 if there are more than `most`. */
static size_t build_dictionary(const int64_t *values, size_t count, size_t most, int64_t *entries,
                               int64_t *indexes)
{
    uint16_t slots[1 << DICTIONARY_SLOT_BITS] = {0};
    size_t distinct = 0;

    for (size_t i = 0; i < count; i++) {
        size_t slot = (size_t)((uint64_t)values[i] * UINT64_C(0x9E3779B97F4A7C15) >>
                               (64 - DICTIONARY_SLOT_BITS));

        while (slots[slot] && entries[slots[slot] - 1] != values[i])
            slot = (slot + 1) % CL_LENGTH(slots);
        if (!slots[slot]) {
            if (distinct == most)
                return 0;
            entries[distinct++] = values[i];
            slots[slot] = (uint16_t)distinct;
        }
        indexes[i] = slots[slot] - 1;
    }
    return distinct;
}

static bool write_dictionary(cl_encoder *encoder, const int64_t *values, size_t count, layout plain,
                             size_t bits_to_beat)
{
    int64_t entries[DICTIONARY_MOST];
    int64_t *indexes = cl_encoder_alloc(encoder, count * sizeof(*indexes));
    size_t most = CL_MIN(count / 4, DICTIONARY_MOST);
    size_t distinct = indexes ? build_dictionary(values, count, most, entries, indexes) : 0;

    if (distinct == 0 ||
        distinct * plain.width + count * bits_for(distinct - 1) + (size_t)2 * FORM_OVERHEAD_BITS >=
            bits_to_beat)
        return false;
    cl_pack_array(encoder->out, 4);
    cl_pack_int(encoder->out, FORM_DICTIONARY);
    cl_pack_uint(encoder->out, distinct);
    write_offsets(encoder, entries, distinct, plain);
    write_offsets(encoder, indexes, count, plan(encoder, indexes, count, 0));
    return true;
}

void cl_integers_write(cl_encoder *encoder, const int64_t *values, size_t count)
{
    layout plain = plan(encoder, values, count, UINT64_MAX);
    layout stepwise = plain;
    size_t bits = plain.width * count;
    int64_t *deltas = NULL;

    if (plain.width > 1 && count > 2 && !(encoder->without & CL_WITHOUT_DELTAS))
        deltas = cl_encoder_alloc(encoder, count * sizeof(*deltas));
    if (deltas) {
        for (size_t i = 1; i < count; i++)
            deltas[i - 1] = (int64_t)((uint64_t)values[i] - (uint64_t)values[i - 1]);
        stepwise = plan(encoder, deltas, count - 1, plain.range);
        /* Constant deltas need no bin, so they win at any length. */
        if (stepwise.width == 0 || stepwise.width * count + FORM_OVERHEAD_BITS < bits)
            bits = stepwise.width * count;
        else
            deltas = NULL;
    }
    if (bits > 8 * count && count >= 16 && !(encoder->without & CL_WITHOUT_INTEGER_DICTIONARIES) &&
        write_dictionary(encoder, values, count, plain, bits))
        return;
    if (!deltas) {
        write_offsets(encoder, values, count, plain);
        return;
    }
    cl_pack_array(encoder->out, 3);
    cl_pack_int(encoder->out, FORM_DELTAS);
    cl_pack_int(encoder->out, values[0]);
    write_offsets(encoder, deltas, count - 1, stepwise);
}

/* The two forms that may stand inside the others. */
static bool read_simple(cl_cursor *in, int64_t *values, size_t count)
{
    if (cl_peek(in) == CL_TOKEN_INT) {
        int64_t constant = cl_read_int(in);

        for (size_t i = 0; i < count; i++)
            values[i] = constant;
        return !in->fault;
    }
    if (cl_read_array(in, 1) != 5 || cl_read_int(in) != FORM_OFFSETS)
        return cl_malformed(in, "packed integers have the wrong shape");
    return read_offsets(in, values, count);
}

static bool read_deltas(cl_cursor *in, int64_t *values, size_t count)
{
    uint64_t sum = (uint64_t)cl_read_int(in);

    values[0] = (int64_t)sum;
    if (!read_simple(in, values + 1, count - 1))
        return false;
    for (size_t i = 1; i < count; i++)
        values[i] = (int64_t)(sum += (uint64_t)values[i]);
    return true;
}

bool cl_integers_within(const int64_t *values, size_t count, int64_t low, int64_t high)
{
    cl_bounds bounds = cl_best_kernels()->bounds(values, count);

    return bounds.low >= low && bounds.high <= high;
}

static bool check_indexes(cl_cursor *in, const int64_t *indexes, size_t count, uint64_t limit)
{
    return cl_integers_within(indexes, count, 0, (int64_t)limit - 1) ||
           cl_malformed(in, "an index or length is out of range");
}

static bool read_dictionary(cl_cursor *in, cl_arena *scratch, int64_t *values, size_t count)
{
    size_t distinct = (size_t)cl_read_uint(in, count);
    int64_t *entries = cl_cursor_alloc(in, scratch, distinct * sizeof(*entries));

    if (!entries || !read_simple(in, entries, distinct) || !read_simple(in, values, count) ||
        !check_indexes(in, values, count, distinct))
        return false;
    for (size_t i = 0; i < count; i++)
        values[i] = entries[values[i]];
    return true;
}

bool cl_integers_read(cl_cursor *in, cl_arena *scratch, int64_t *values, size_t count)
{
    size_t length;
    int64_t form;

    if (cl_peek(in) != CL_TOKEN_ARRAY)
        return read_simple(in, values, count);
    length = cl_read_array(in, 1);
    form = cl_read_int(in);
    if (form == FORM_OFFSETS && length == 5)
        return read_offsets(in, values, count);
    if (form == FORM_DELTAS && length == 3 && count > 0)
        return read_deltas(in, values, count);
    if (form == FORM_DICTIONARY && length == 4)
        return read_dictionary(in, scratch, values, count);
    return form > FORM_DICTIONARY ? cl_too_new(in, "an unknown form of integer vector")
                                  : cl_malformed(in, "packed integers have the wrong shape");
}

int64_t *cl_indexes_read(cl_cursor *in, cl_arena *scratch, size_t count, uint64_t limit)
{
    int64_t *indexes = cl_cursor_alloc(in, scratch, count * sizeof(*indexes));

    if (!indexes || !cl_integers_read(in, scratch, indexes, count) ||
        !check_indexes(in, indexes, count, limit))
        return NULL;
    return indexes;
}
