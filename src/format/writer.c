#include "format/writer.h"

/* Room for an envelope, and a head without extras. */
#define FRAME_OVERHEAD 64

bool cl_writer_init(cl_writer *writer, const cl_allocator *allocator,
                    const cl_writer_options *options, const cl_start *start, cl_sink *sink,
                    void *sink_context)
{
    *writer = (cl_writer){.options = *options, .sink = sink, .sink_context = sink_context};
    writer->start.allocator = writer->body.allocator = allocator;
    writer->frame.allocator = writer->compressor.allocator = allocator;
    cl_builder_init(&writer->builder, allocator);
    if (start)
        cl_start_write(&writer->start, start);
    return !writer->start.failed && (!options->compress || cl_compressor_init(&writer->compressor));
}

void cl_writer_free(cl_writer *writer)
{
    cl_builder_free(&writer->builder);
    cl_buffer_free(&writer->start);
    cl_buffer_free(&writer->body);
    cl_buffer_free(&writer->frame);
    cl_buffer_free(&writer->compressor);
}

static bool emit(cl_writer *writer, const cl_head *head, unsigned flags, cl_span body)
{
    void *compressor = head->kind == CL_FRAME_START ? NULL : writer->compressor.data;
    cl_span frame = cl_frame_write(&writer->frame, head, flags, body, compressor);
    bool final = head->kind == CL_FRAME_COMMIT || head->kind == CL_FRAME_PREPARE ||
                 head->kind == CL_FRAME_COMMIT_PREPARED;

    if (writer->frame.failed)
        return false;
    writer->sink(writer->sink_context, frame, final);
    return true;
}

static size_t body_limit(const cl_writer *writer)
{
    return writer->options.max_frame_size - FRAME_OVERHEAD;
}

static bool emit_pieces(cl_writer *writer, cl_span body)
{
    cl_head head = {.kind = CL_FRAME_PIECE};

    for (size_t at = 0; at < body.size; at += body_limit(writer), head.count++)
        if (!emit(writer, &head, 0,
                  (cl_span){body.data + at, CL_MIN(body_limit(writer), body.size - at)}))
            return false;
    return true;
}

/* Sends a frame whose body is whatever the builder holds. */
static bool send_frame(cl_writer *writer, const cl_head *head)
{
    unsigned flags = 0;
    cl_span body;
    bool sent;

    if (writer->start.size) {
        if (!emit(writer, &(cl_head){.kind = CL_FRAME_START}, 0, cl_buffer_span(&writer->start)))
            return false;
        cl_buffer_free(&writer->start);
    }
    if (writer->builder.changes)
        flags = cl_builder_finish(&writer->builder, &writer->body);
    if (writer->body.failed)
        return false;
    body = cl_buffer_span(&writer->body);
    if (body.size > body_limit(writer))
        sent = emit_pieces(writer, body) && emit(writer, head, flags, (cl_span){NULL, 0});
    else
        sent = emit(writer, head, flags, body);
    cl_buffer_reset(&writer->body, 4 * writer->options.max_frame_size);
    return sent;
}

void cl_writer_begin(cl_writer *writer, uint32_t xid, bool provisional, uint64_t earlier)
{
    writer->xid = xid;
    writer->provisional = provisional;
    writer->changes = earlier;
    writer->builder.standalone = provisional || writer->options.repeat_schemas;
}

bool cl_writer_flush(cl_writer *writer)
{
    cl_head head = {.kind = writer->provisional ? CL_FRAME_STREAM : CL_FRAME_PART,
                    .xid = writer->xid,
                    .count = writer->builder.changes};

    return head.count == 0 || send_frame(writer, &head);
}

bool cl_writer_add(cl_writer *writer, const cl_change *change)
{
    size_t size = cl_change_size(change);

    if (!cl_builder_fits(&writer->builder, change, size, body_limit(writer)) &&
        !cl_writer_flush(writer))
        return false;
    writer->changes++;
    return cl_builder_add(&writer->builder, change, size);
}

bool cl_writer_end(cl_writer *writer, cl_head head)
{
    if (writer->provisional && !cl_writer_flush(writer))
        return false;
    if (head.kind == CL_FRAME_COMMIT && writer->changes == 0)
        return true;
    head.xid = writer->xid;
    if (head.kind != CL_FRAME_ROLLBACK)
        head.count = writer->changes - writer->builder.changes;
    return send_frame(writer, &head);
}
