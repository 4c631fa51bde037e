/* The envelope around a frame's payload: length, version, kind, checksums and escaping. */
#ifndef CL_ENVELOPE_H
#define CL_ENVELOPE_H

#include "common/memory.h"

#define CL_FORMAT_VERSION 1
#define CL_MAX_HEADER_SIZE 14
#define CL_MAX_FRAME_LENGTH ((size_t)1 << 27)

typedef enum cl_frame_kind {
    CL_FRAME_START,
    CL_FRAME_COMMIT,
    CL_FRAME_PART,
    CL_FRAME_STREAM,
    CL_FRAME_ROLLBACK,
    CL_FRAME_PREPARE,
    CL_FRAME_COMMIT_PREPARED,
    CL_FRAME_PIECE,
    CL_FRAME_TABLES,
    CL_FRAME_BLOCK,
    CL_FRAME_FIRST_SKIPPABLE = 12
} cl_frame_kind;

enum {
    CL_FLAG_LZ4 = 0x10,
    CL_FLAG_ESCAPED = 0x20,
    CL_FLAG_DESCRIBES = 0x40,
    CL_FLAG_STANDALONE = 0x80
};

/* The head of a START frame, which no other payload contains. */
cl_span cl_signature(void);

/*
 * Completes a frame. `frame` holds CL_MAX_HEADER_SIZE spare bytes and then the payload; the result
 * points into it. Check `frame->failed` afterwards.
 */
cl_span cl_envelope_seal(cl_buffer *frame, cl_frame_kind kind, unsigned flags);

typedef enum cl_envelope_verdict {
    CL_ENVELOPE_WHOLE,
    CL_ENVELOPE_SHORT,       /* sound so far, but the input ends within it */
    CL_ENVELOPE_NOT_A_FRAME, /* no envelope begins like this */
    CL_ENVELOPE_BAD_HEADER,  /* the header check fails, or the length is beyond the limits */
    CL_ENVELOPE_BAD_CHECKSUM,
    CL_ENVELOPE_OTHER_VERSION
} cl_envelope_verdict;

typedef struct cl_envelope {
    size_t extent; /* the frame's size, as far as it can be trusted */
    unsigned version;
    cl_frame_kind kind;
    unsigned flags;
    cl_span payload; /* as stored */
} cl_envelope;

/* Checks the frame that the non-empty `input` begins with. */
cl_envelope_verdict cl_envelope_open(cl_span input, cl_envelope *envelope);
/* The kind of a frame whose envelope is checked elsewhere. */
cl_frame_kind cl_envelope_kind(cl_span frame);
/* Replaces the contents of `plain` with the payload of an ESCAPED frame. */
void cl_envelope_unescape(cl_span payload, cl_buffer *plain);

typedef enum cl_cut_verdict {
    CL_CUT_BY_START, /* a START frame begins at `*at` */
    CL_CUT_BY_END,   /* the input ends first; with more of it, search again from `*at` */
    CL_CUT_NONE
} cl_cut_verdict;

/* Finds what cut off the broken frame that `input` begins with. `*at` is 0 the first time. */
cl_cut_verdict cl_envelope_find_cut(cl_span input, size_t extent, size_t *at);

#endif
