/*
 * Cuts a decoded block into its transactions. Each gets batches of its own, called slices, whose
 * vectors point into those of the block.
 */
#ifndef CL_SLICER_H
#define CL_SLICER_H

#include "lib/decoder.h"

/* Zeroed is ready. */
typedef struct cl_slicer {
    cl_run *next; /* the block's runs that are left */
    cl_run *end;
    cl_arena arena; /* for the slices of one transaction */
} cl_slicer;

/* Takes over what the decoder has just yielded, with seqs that count from the block's beginning. */
changelog_status cl_slicer_begin(cl_slicer *slicer, cl_decoder *decoder, changelog_error *error);
/*
 * Makes the decoder yield the block's changes from `first` on, as its current transaction. Any
 * earlier ones are passed over.
 */
changelog_status cl_slicer_cut(cl_slicer *slicer, cl_decoder *decoder, uint64_t first,
                               uint64_t count, changelog_error *error);

#endif
