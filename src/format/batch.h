/* A batch: changes of one kind to one table. */
#ifndef CL_BATCH_H
#define CL_BATCH_H

#include "common/selection.h"
#include "format/vector.h"

#define CL_MAX_CHANGES 65536
#define CL_MAX_CELLS ((size_t)1 << 20)
#define CL_NO_REF UINT32_MAX

/* Up to this many columns, a bitmap is a number. */
#define CL_MOST_NUMBER_BITS 63

static inline changelog_kind cl_bitmap_kind(size_t columns)
{
    return columns > CL_MOST_NUMBER_BITS ? CHANGELOG_KIND_BYTEA : CHANGELOG_KIND_INT64;
}

/* The cell for a bitmap with bit i at `1 << (i % 8)` of `bits[i / 8]`. It may point to `bits`. */
cl_cell cl_bitmap_cell(const uint8_t *bits, size_t columns);
/* Reads a batch's bitmaps, and checks their size. */
bool cl_bitmaps_read(cl_cursor *in, size_t columns, size_t rows, cl_arena *arena, cl_arena *scratch,
                     cl_vector *bitmaps);

static inline bool cl_bitmap_test(const cl_vector *bitmaps, size_t row, size_t column)
{
    return bitmaps->strings ? bitmaps->strings[row].data[column / 8] >> (column % 8) & 1
                            : bitmaps->lanes[0][row] >> column & 1;
}

/* What a truncate, a message or a DDL change says. */
typedef struct cl_event {
    unsigned flags;     /* truncate */
    const char *reason; /* truncate; may be NULL */
    cl_cell prefix;     /* message */
    cl_cell content;    /* message */
    const char *action; /* DDL, as are the rest */
    const char *command;
    cl_relation table;
    cl_relation partition; /* its name is NULL if there is none */
} cl_event;

typedef struct cl_batch_header {
    uint32_t ref; /* CL_NO_REF for a message, and for DDL without a description */
    changelog_op op;
    changelog_old_row old_row;
    size_t rows;
} cl_batch_header;

static inline bool cl_op_has_rows(changelog_op op)
{
    return op <= CHANGELOG_SNAPSHOT;
}

/* The rows to encode. Each array has a pointer per row, or is NULL if the operation has no use for
 * it. */
typedef struct cl_batch_rows {
    const uint8_t *kinds;
    size_t columns;
    const cl_cell **after;
    const cl_cell **changed;
    const cl_cell **before;
    size_t before_columns; /* those beyond are absent in every row */
} cl_batch_rows;

void cl_batch_write_rows(cl_encoder *encoder, const cl_batch_header *header,
                         const cl_batch_rows *rows);
void cl_batch_write_event(cl_buffer *out, const cl_batch_header *header, const cl_event *event);

/* A batch split into its fields. The vectors stay encoded, for the reader to choose from. */
typedef struct cl_batch {
    cl_batch_header header;
    size_t size;
    cl_span after; /* an array of vectors; empty if there is none */
    cl_span changed;
    cl_span before;
    const cl_event *event;
} cl_batch;

bool cl_batch_read(cl_cursor *in, cl_arena *arena, cl_batch *batch);

#endif
