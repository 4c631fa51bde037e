/* From bytes to whole frames with verified checksums, past whatever a killed receiver cut off. */
#ifndef CL_INPUT_H
#define CL_INPUT_H

#include "common/error.h"
#include "format/envelope.h"
#include "format/pack.h"

typedef struct cl_input_file {
    char *name;
    int fd; /* -1 while a path is not open */
    bool borrowed;
    uint64_t begin; /* its place in the stream, once its turn has come */
} cl_input_file;

/* Offsets count through all files, as if they were one. Zeroed is empty. */
typedef struct cl_input {
    cl_buffer bytes;
    size_t at;     /* where the next frame begins */
    uint64_t base; /* the offset of the first of `bytes` */
    size_t searched;
    uint64_t frame_end; /* of the last whole frame */
    bool follows_frame; /* no cut was found since; looking back twice would never end */
    cl_buffer files;
    size_t current_file;
    bool interrupted;
    bool fed;
    bool finished;
    bool attached;  /* the only file is a segment of a log */
    uint64_t limit; /* where the input gives CHANGELOG_AGAIN in that file */
} cl_input;

typedef struct cl_input_frame {
    cl_envelope envelope; /* its payload lives until the next call that takes the input */
    cl_span bytes;
    uint64_t offset;
    bool interrupts; /* this START frame cut off another */
} cl_input_frame;

void cl_input_free(cl_input *input);
/* A negative `fd` means that `name` is a path to open. */
changelog_status cl_input_add(cl_input *input, const char *name, int fd, changelog_error *error);
changelog_status cl_input_feed(cl_input *input, cl_span bytes, changelog_error *error);

/*
 * Goes on with a segment of a log, in place of any earlier one. Nothing in it may be cut off. The
 * descriptor stays the caller's, who also raises `limit`.
 */
changelog_status cl_input_attach(cl_input *input, const char *folder, const char *name, int fd,
                                 changelog_error *error);
/* Moves to a frame of the attached segment. */
void cl_input_seek(cl_input *input, uint64_t offset);

/* After CHANGELOG_END, what lies beyond cl_input_offset is a cut-off frame. */
changelog_status cl_input_next(cl_input *input, cl_input_frame *frame, changelog_error *error);

static inline uint64_t cl_input_offset(const cl_input *input)
{
    return input->base + input->at;
}

static inline uint64_t cl_input_size(const cl_input *input)
{
    return input->base + input->bytes.size;
}

size_t cl_input_file_at(const cl_input *input, uint64_t offset);

/* An error whose message begins with the file, and the offset in it. */
changelog_status cl_input_fail(const cl_input *input, uint64_t offset, changelog_error *error,
                               changelog_status code, const char *hint, const char *format, ...)
    CL_PRINTF(6);
/* The error for a cursor's fault in the frame at `offset`. */
changelog_status cl_input_fault(const cl_input *input, uint64_t offset, const cl_cursor *in,
                                changelog_error *error);

#endif
