/* From the body of one frame to its batches and changes, after the reader's filters. */
#ifndef CL_DECODER_H
#define CL_DECODER_H

#include "lib/catalog.h"
#include "lib/input.h"
#include "lib/spool.h"

/* Zeroed is ready. What it yields lives until it is given the next part. */
typedef struct cl_decoder {
    cl_filters filters;
    cl_catalog connection;
    cl_catalog standalone;
    cl_buffer body;
    cl_arena arena;
    cl_arena scratch;

    const changelog_transaction *transaction;
    uint64_t next_seq;
    bool in_truncate; /* some table of the latest TRUNCATE statement has passed the filters */

    changelog_batch **batches;
    size_t batch_count;
    cl_run *runs; /* all changes that passed the filters, in order */
    size_t run_count;
} cl_decoder;

void cl_decoder_free(cl_decoder *decoder);
/* `input` names the place of damage. With `tables_only`, nothing is yielded. */
changelog_status cl_decoder_load(cl_decoder *decoder, const cl_part *part, bool tables_only,
                                 const cl_input *input, changelog_error *error);

#endif
