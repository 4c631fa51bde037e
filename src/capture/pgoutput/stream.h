/* Turns pgoutput's messages into the frames that the plugin would have sent. */
#ifndef PGOUTPUT_STREAM_H
#define PGOUTPUT_STREAM_H

#include "capture/frame_queue.h"
#include "capture/pgoutput/row.h"

typedef struct stock_stream stock_stream;

/* It adds its frames to `out`. Without `start`, they need none. `db` is the stream's connection. */
stock_stream *stream_new(table_context context, const cl_start *start, const session *db,
                         frame_queue *out);
/* `*end` becomes the position up to which all is in the frames, or 0 within a transaction. */
changelog_status stream_take(stock_stream *stream, cl_span bytes, uint64_t *end,
                             changelog_error *error);
/* It accepts NULL. */
void stream_free(stock_stream *stream);

#endif
