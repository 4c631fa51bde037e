/* From a vector of cells to an Arrow array. */
#ifndef CL_ARROW_COLUMN_H
#define CL_ARROW_COLUMN_H

#include "lib/arrow/array.h"

/* Why rows became null that are not SQL NULL. */
enum { CL_SOME_UNKNOWN = 1, CL_SOME_UNFIT = 2 };

/* Appends the first `count` cells, and returns those flags. `body_end` is their batch's. */
unsigned cl_column_append(cl_array *array, const cl_vector *cells, size_t count,
                          const uint8_t *body_end, cl_arena *scratch);

#endif
