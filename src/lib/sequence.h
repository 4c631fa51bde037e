/* Decides whether a commit is new, a repeat, or a sign that the inputs do not belong together. */
#ifndef CL_SEQUENCE_H
#define CL_SEQUENCE_H

#include "format/frame.h"
#include "format/start.h"
#include "lib/input.h"

/* Zeroed is the state before any input. */
typedef struct cl_sequence {
    uint64_t position;       /* of the last new commit */
    uint64_t connection_lsn; /* of the last commit since the START frame */
    uint64_t connections;
    cl_start source;
    cl_arena source_arena;
    bool other_stream; /* some START named another slot with other options */
    /* Where one file ends and the next begins, nothing says that no transaction lies between. */
    cl_buffer gaps;
    size_t last_file; /* of the last new commit, plus 1 */
} cl_sequence;

void cl_sequence_free(cl_sequence *sequence);
/* Takes the body of the START frame at `offset`. */
changelog_status cl_sequence_start(cl_sequence *sequence, const cl_input *input, uint64_t offset,
                                   cl_span body, changelog_error *error);
changelog_status cl_sequence_commit(cl_sequence *sequence, const cl_input *input, uint64_t offset,
                                    uint64_t lsn, bool *repeat, changelog_error *error);

#endif
