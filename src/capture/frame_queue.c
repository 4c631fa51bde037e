#include "capture/frame_queue.h"

#include "common/program/text.h"

changelog_status frame_queue_add(void *context, cl_span frame, changelog_error *error)
{
    frame_queue *queue = context;

    (void)error;
    if (frame_queue_is_empty(queue)) {
        cl_buffer_reset(&queue->bytes, 4 * CL_DEFAULT_FRAME_SIZE);
        queue->taken = 0;
    }
    text_add_bytes(&queue->bytes, (const char *)&frame.size, sizeof(frame.size));
    text_add_bytes(&queue->bytes, (const char *)frame.data, frame.size);
    return CHANGELOG_OK;
}

cl_span frame_queue_take(frame_queue *queue)
{
    cl_span frame = {0};

    if (frame_queue_is_empty(queue))
        return frame;
    memcpy(&frame.size, queue->bytes.data + queue->taken, sizeof(frame.size));
    frame.data = queue->bytes.data + queue->taken + sizeof(frame.size);
    queue->taken += sizeof(frame.size) + frame.size;
    return frame;
}

void frame_queue_free(frame_queue *queue)
{
    cl_buffer_free(&queue->bytes);
    queue->taken = 0;
}
