/* The cells of one column for all rows of a batch. */
#ifndef CL_VECTOR_H
#define CL_VECTOR_H

#include "format/cell.h"
#include "format/integers.h"

/* Every array has an entry per row. Lanes are 0, and strings empty, in rows with another tag. */
typedef struct cl_vector {
    changelog_kind kind;
    uint8_t *tags;
    int64_t *lanes[CL_MAX_LANES]; /* as many as the kind has */
    cl_span *strings;             /* NULL if the kind has none */
    uint64_t repeated_bytes;      /* what its strings add up to, beyond those that were stored */
} cl_vector;

/* Writes `rows[i][column]` for each row. */
void cl_vector_write(cl_encoder *encoder, changelog_kind kind, const cl_cell *const *rows,
                     size_t count, size_t column);

/* The vector goes into `arena`, and its strings point into the input. */
bool cl_vector_read(cl_cursor *in, changelog_kind kind, size_t count, cl_arena *arena,
                    cl_arena *scratch, cl_vector *vector);
/* A vector with the same cell in every row. */
bool cl_vector_repeat(cl_cursor *in, changelog_kind kind, size_t count, const cl_cell *cell,
                      cl_arena *arena, cl_vector *vector);

size_t cl_count_tag(const uint8_t *tags, size_t count, uint8_t tag);
cl_cell cl_vector_get(const cl_vector *vector, size_t row);
void cl_vector_set(cl_vector *vector, size_t row, const cl_cell *cell);

/* Makes `part` a view of the rows from `first` on. */
static inline void cl_vector_slice(cl_vector *part, const cl_vector *whole, size_t first)
{
    part->kind = whole->kind;
    part->tags = whole->tags + first;
    for (size_t i = 0; i < CL_MAX_LANES; i++)
        part->lanes[i] = whole->lanes[i] ? whole->lanes[i] + first : NULL;
    part->strings = whole->strings ? whole->strings + first : NULL;
    part->repeated_bytes = 0;
}

/* The double that a float's lane stands for. */
static inline double cl_float_of(changelog_kind kind, int64_t lane)
{
    uint32_t narrow_bits = (uint32_t)lane;
    float narrow;
    double wide;

    memcpy(&narrow, &narrow_bits, sizeof(narrow));
    memcpy(&wide, &lane, sizeof(wide));
    return kind == CHANGELOG_KIND_FLOAT32 ? narrow : wide;
}

#endif
