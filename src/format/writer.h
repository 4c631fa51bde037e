/* Turns transactions into frames of bounded size. It takes plain values, and needs no server. */
#ifndef CL_WRITER_H
#define CL_WRITER_H

#include "format/builder.h"
#include "format/frame.h"
#include "format/start.h"

#define CL_SMALLEST_FRAME_SIZE ((size_t)1024)
#define CL_DEFAULT_FRAME_SIZE ((size_t)1 << 20)

/* `final` marks the frame that completes a transaction: only it may carry a position. */
typedef void cl_sink(void *context, cl_span frame, bool final);

typedef struct cl_writer_options {
    bool compress;
    bool repeat_schemas;
    size_t max_frame_size; /* from CL_SMALLEST_FRAME_SIZE to CL_MAX_BODY_SIZE */
} cl_writer_options;

typedef struct cl_writer {
    cl_writer_options options;
    cl_sink *sink;
    void *sink_context;
    cl_builder builder;
    cl_buffer start; /* the body of the START frame, until that is sent */
    cl_buffer body;
    cl_buffer frame;
    cl_buffer compressor;

    uint32_t xid;
    bool provisional;
    uint64_t changes; /* of the transaction so far, sent or not */
} cl_writer;

/*
 * Functions that return bool give false when out of memory; the writer can then only be freed.
 * The START frame for `start` goes out just before the first other frame; NULL means none.
 */
bool cl_writer_init(cl_writer *writer, const cl_allocator *allocator,
                    const cl_writer_options *options, const cl_start *start, cl_sink *sink,
                    void *sink_context);
void cl_writer_free(cl_writer *writer);

/*
 * Begins a transaction. A provisional one may still roll back; it is written as STREAM frames, and
 * may be resumed after its `earlier` changes.
 */
void cl_writer_begin(cl_writer *writer, uint32_t xid, bool provisional, uint64_t earlier);
bool cl_writer_add(cl_writer *writer, const cl_change *change);
/* Sends the changes that are waiting as a PART or STREAM frame. */
bool cl_writer_flush(cl_writer *writer);
/*
 * Sends a COMMIT, ROLLBACK, PREPARE or COMMIT_PREPARED. The caller sets `count` of a ROLLBACK only.
 * A COMMIT without any changes sends nothing.
 */
bool cl_writer_end(cl_writer *writer, cl_head head);

#endif
