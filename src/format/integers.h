/* Integer vectors: a constant, narrow offsets from a base, deltas, or a dictionary. */
#ifndef CL_INTEGERS_H
#define CL_INTEGERS_H

#include "format/pack.h"

/* Choices that an encoder can be told to forgo, so that each can be tested and measured. */
enum {
    CL_WITHOUT_PACKING = 1,
    CL_WITHOUT_DELTAS = 2,
    CL_WITHOUT_STEPS = 4,
    CL_WITHOUT_PARTIAL_BYTES = 8,
    CL_WITHOUT_INTEGER_DICTIONARIES = 16,
    CL_WITHOUT_STRING_DICTIONARIES = 32,
    CL_WITHOUT_DECIMAL_FLOATS = 64
};

typedef struct cl_encoder {
    cl_buffer *out;
    cl_arena *scratch; /* the owner resets it between vectors */
    unsigned without;
} cl_encoder;

/* Scratch memory; a failure is recorded in the output buffer. */
static inline void *cl_encoder_alloc(cl_encoder *encoder, size_t size)
{
    void *block = cl_arena_alloc(encoder->scratch, size);

    if (!block)
        encoder->out->failed = true;
    return block;
}

/* `count` is at least 1. */
void cl_integers_write(cl_encoder *encoder, const int64_t *values, size_t count);
bool cl_integers_read(cl_cursor *in, cl_arena *scratch, int64_t *values, size_t count);
bool cl_integers_within(const int64_t *values, size_t count, int64_t low, int64_t high);
/* Reads into a new array, and requires every entry to be at least 0 and below `limit`. */
int64_t *cl_indexes_read(cl_cursor *in, cl_arena *scratch, size_t count, uint64_t limit);

#endif
