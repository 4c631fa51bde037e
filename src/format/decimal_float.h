/* Floats that people typed, such as 12.5, are short decimals, and pack far better as integers. */
#ifndef CL_DECIMAL_FLOAT_H
#define CL_DECIMAL_FLOAT_H

#include "format/vector.h"

#define CL_MAX_FLOAT_EXPONENT 15

/* Finds one exponent that turns every lane into an integer and back, bit for bit; -1 if none does.
 */
int cl_floats_to_decimals(changelog_kind kind, const int64_t *lanes, size_t count,
                          int64_t *integers);
/* Turns integers into lanes in place; false if one is too large. */
bool cl_floats_from_decimals(changelog_kind kind, int64_t *values, size_t count, int exponent);

#endif
