/* Gathers small transactions, and turns them into one BLOCK frame. */
#ifndef CL_PACKER_H
#define CL_PACKER_H

#include "format/builder.h"
#include "lib/log/preamble.h"
#include "lib/unpacker.h"

/* Zeroed is empty. */
typedef struct cl_packer {
    cl_buffer frames;  /* those that it holds, as they came */
    cl_buffer commits; /* a cl_head for each */
    cl_arena strings;  /* of those heads */
    cl_builder builder;

    cl_buffer shapes; /* one for each ref, read from the preamble when it is first needed */
    cl_arena kinds;
    uint64_t generation; /* of the shapes that are valid */

    cl_arena decoded; /* these serve one call */
    cl_arena scratch;
    cl_buffer body;
    cl_buffer block;
    cl_buffer compressor;
} cl_packer;

void cl_packer_free(cl_packer *packer);

/* Whether it is a whole transaction that may be small enough. */
bool cl_packer_wants(const cl_unpacked *frame, cl_span bytes);
/* False if the frame is to be stored as it is: it has many rows, or cannot be decoded. */
bool cl_packer_add(cl_packer *packer, const cl_preamble *preamble, const cl_unpacked *frame,
                   cl_span bytes);
/* Whether one more transaction could take it beyond the size of a block. */
bool cl_packer_is_full(const cl_packer *packer);
/* Call it, while the packer is empty, whenever the preamble's descriptions change. */
void cl_packer_forget_tables(cl_packer *packer);

static inline size_t cl_packer_count(const cl_packer *packer)
{
    return packer->commits.size / sizeof(cl_head);
}

/*
 * Empties the packer, and returns what to store, which lives until its next use. That is a block
 * if it held at least `fewest` transactions and the block is smaller, and otherwise their frames.
 */
cl_span cl_packer_finish(cl_packer *packer, size_t fewest, bool *is_block);

#endif
