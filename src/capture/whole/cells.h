/*
 * A kept row as bytes: each known value after its column's id. So a row stays readable, and need
 * not be rewritten, when columns come and go.
 */
#ifndef WHOLE_CELLS_H
#define WHOLE_CELLS_H

#include "format/description.h"

/* Both replace the contents of `out`. The key is empty if one of its cells is absent. */
cl_span cells_pack(const cl_description *table, const cl_cell *cells, cl_buffer *out);
cl_span cells_pack_key(const cl_description *table, const cl_cell *cells, cl_buffer *out);
/* A column that `row` lacks gets its value from `fills`, or is absent. Returns how many are. */
size_t cells_unpack(const cl_description *table, cl_span row, cl_span fills, cl_cell *cells);

#endif
