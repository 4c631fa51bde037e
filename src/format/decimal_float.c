#include "format/decimal_float.h"

#include <float.h>

#if FLT_EVAL_METHOD != 0
#error "decimal floats need plain IEEE 754 division; on 32-bit x86 use -msse2 -mfpmath=sse"
#endif

#define EXACT_INTEGERS (INT64_C(1) << 53)

static const double powers[CL_MAX_FLOAT_EXPONENT + 1] = {
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

static int64_t lane_of(changelog_kind kind, int64_t integer, int exponent)
{
    double wide = (double)integer / powers[exponent];
    float narrow = (float)wide;
    uint32_t narrow_bits;
    int64_t wide_bits;

    memcpy(&narrow_bits, &narrow, sizeof(narrow));
    memcpy(&wide_bits, &wide, sizeof(wide));
    return kind == CHANGELOG_KIND_FLOAT32 ? narrow_bits : wide_bits;
}

static bool to_integer(changelog_kind kind, int64_t lane, int exponent, int64_t *integer)
{
    /* With more digits than this, the bits themselves are no larger. */
    double limit = kind == CHANGELOG_KIND_FLOAT32 ? 1e7 : 1e14;
    double scaled = cl_float_of(kind, lane) * powers[exponent];

    if (!(scaled > -limit && scaled < limit))
        return false;
    *integer = (int64_t)(scaled < 0 ? scaled - 0.5 : scaled + 0.5);
    return lane_of(kind, *integer, exponent) == lane;
}

int cl_floats_to_decimals(changelog_kind kind, const int64_t *lanes, size_t count,
                          int64_t *integers)
{
    int exponent = 0;
    size_t settled = 0; /* the rows before this were converted with a smaller exponent */

    for (size_t i = 0; i < count; i++) {
        while (!to_integer(kind, lanes[i], exponent, &integers[i])) {
            if (++exponent > CL_MAX_FLOAT_EXPONENT)
                return -1;
            settled = i;
        }
    }
    for (size_t i = 0; i < settled; i++)
        if (!to_integer(kind, lanes[i], exponent, &integers[i]))
            return -1;
    return exponent;
}

bool cl_floats_from_decimals(changelog_kind kind, int64_t *values, size_t count, int exponent)
{
    if (!cl_integers_within(values, count, -EXACT_INTEGERS, EXACT_INTEGERS))
        return false;
    for (size_t i = 0; kind == CHANGELOG_KIND_FLOAT32 && i < count; i++)
        values[i] = lane_of(CHANGELOG_KIND_FLOAT32, values[i], exponent);
    for (size_t i = 0; kind != CHANGELOG_KIND_FLOAT32 && i < count; i++)
        values[i] = lane_of(CHANGELOG_KIND_FLOAT64, values[i], exponent);
    return true;
}
