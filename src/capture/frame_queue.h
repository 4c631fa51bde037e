/* Frames that wait to be handed on, in order. */
#ifndef CAPTURE_FRAME_QUEUE_H
#define CAPTURE_FRAME_QUEUE_H

#include "compose/composer.h"

/* Zeroed is empty. */
typedef struct frame_queue {
    cl_buffer bytes; /* each frame follows its size */
    size_t taken;
} frame_queue;

/* Its context is the queue. */
frame_taker frame_queue_add;
/* The first frame, which is valid until the next is added; empty if there is none. */
cl_span frame_queue_take(frame_queue *queue);
void frame_queue_free(frame_queue *queue);

static inline bool frame_queue_is_empty(const frame_queue *queue)
{
    return queue->taken == queue->bytes.size;
}

#endif
