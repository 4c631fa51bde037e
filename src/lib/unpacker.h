/* From verified frames to heads and bodies: undoes escaping, and joins pieces. */
#ifndef CL_UNPACKER_H
#define CL_UNPACKER_H

#include "lib/input.h"
#include "lib/spool.h"

/* Zeroed, with `max_row_size` set, is ready. */
typedef struct cl_unpacker {
    cl_input input;
    uint64_t max_row_size;
    cl_arena arena; /* for the current head */
    cl_buffer unescaped;
    cl_buffer pieces;
    uint64_t piece_count;
    uint64_t pieces_offset;
    uint64_t frames;
    uint64_t body_bytes;
} cl_unpacker;

/* A frame with its whole body. It lives until the next is unpacked. */
typedef struct cl_unpacked {
    cl_head head;
    cl_part part;
    bool interrupts;
} cl_unpacked;

void cl_unpacker_free(cl_unpacker *unpacker);
/* Never gives a PIECE frame, or one of the kinds that readers skip. */
changelog_status cl_unpacker_next(cl_unpacker *unpacker, cl_unpacked *frame,
                                  changelog_error *error);

/* Reads the head of one frame, and leaves pieces as they are. */
changelog_status cl_unpacker_open(cl_unpacker *unpacker, const cl_input_frame *stored,
                                  cl_unpacked *frame, changelog_error *error);

static inline int64_t cl_commit_time(const cl_head *head)
{
    return head->has_time ? head->time : CHANGELOG_NO_TIME;
}

/* The error for frames that should have come before the one at `offset`. */
changelog_status cl_fail_incomplete(const cl_input *input, uint64_t offset, const char *missing,
                                    changelog_error *error);

#endif
