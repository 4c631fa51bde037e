/* What the opaque types of the public headers hold. */
#ifndef CL_OBJECTS_H
#define CL_OBJECTS_H

#include "format/batch.h"
#include "format/description.h"
#include "format/frame.h"

struct changelog_vector {
    cl_vector cells;
    const uint8_t *states;
    size_t encoded_size;
};

struct changelog_column {
    const cl_column *described;
    changelog_vector fill;
    cl_span json_name; /* quoted and escaped */
};

struct changelog_table {
    size_t references;
    cl_arena arena;
    cl_span bytes;
    cl_description description;
    changelog_column *columns;
    cl_span json_fields; /* the part of a line that names the table and its key */
};

struct changelog_transaction {
    changelog_outcome outcome;
    cl_head head; /* `lsn` is 0 unless committed, and `context` is valid JSON */
};

struct changelog_batch {
    const changelog_transaction *transaction;
    const changelog_table *table;
    const changelog_table *ddl_table;
    cl_batch_header header;
    size_t encoded_size;
    uint64_t repeated_bytes; /* of all its vectors */
    const uint8_t *body_end; /* of the bytes that its strings lie in; NULL if not known */
    uint64_t *seqs;
    /* A vector per column of `table`, or NULL where the batch has no such row image. */
    changelog_vector *after;
    changelog_vector *before;
    const changelog_vector *unknown;
    cl_vector bitmaps;
    const size_t *bit_of_column; /* NULL when no column is filtered out */
    cl_event event;
    changelog_vector *message; /* its prefix and its content */

    /* A batch of a block has rows of many transactions. Readers get slices of it; see slicer.h. */
    const cl_head **heads;        /* for each row that has been sliced */
    changelog_batch *slice;       /* the one that is being cut */
    const changelog_batch *whole; /* of a slice, whose rows begin there at `first_row` */
    size_t first_row;
};

static inline const cl_head *cl_batch_head(const changelog_batch *batch, size_t row)
{
    return batch->heads ? batch->heads[row] : &batch->transaction->head;
}

/* Rows of one batch that follow each other. */
typedef struct cl_run {
    const changelog_batch *batch;
    size_t first;
    size_t count;
} cl_run;

static inline bool cl_batch_bit(const changelog_batch *batch, size_t row, size_t column)
{
    return cl_bitmap_test(&batch->bitmaps, row,
                          batch->bit_of_column ? batch->bit_of_column[column] : column);
}

/* A vector of one row. */
bool cl_vector_of_cell(cl_cursor *in, changelog_kind kind, const cl_cell *cell, cl_arena *arena,
                       changelog_vector *vector);
changelog_value cl_unknown_value(void);

/* Reads one description. Returns NULL, with a fault in the cursor, if it cannot. */
changelog_table *cl_table_read(cl_cursor *in);
/* A table of its own with a copy of the description. Release it. */
changelog_status cl_table_of(const cl_description *description, const changelog_table **table,
                             changelog_error *error);

#endif
