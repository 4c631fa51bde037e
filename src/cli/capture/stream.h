/* One connection's worth of following the slot. */
#ifndef CLI_CAPTURE_STREAM_H
#define CLI_CAPTURE_STREAM_H

#include "capture/source.h"

#define NO_RELOAD UINT64_MAX

typedef enum stream_end {
    STREAM_FAILED,
    STREAM_AT_RELOAD, /* the log holds all that lies before the reload, and nothing after it */
    STREAM_AT_GOAL,   /* of --once */
    STREAM_PAUSED     /* short of both, as for a signal or a request */
} stream_end;

/*
 * Appends the slot's transactions below `reload_lsn`, and confirms them once they are durable.
 * `*control` is an idle replication connection, which this closes unless it has further use for it.
 */
stream_end stream_follow(capture *run, PGconn **control, const source *server, uint64_t reload_lsn);

/* The same without waiting, for a caller that has other work. It ends quietly at any failure. */
typedef struct stream stream;
/* Sees each frame before the log does, and returns false to end the stream before it. */
typedef bool stream_judge(void *context, const char *frame, size_t size);

stream *stream_open(capture *run, PGconn *control, const plugin_options *options,
                    stream_judge *admits, void *context);
void stream_poll(stream *flow);
void stream_close(stream *flow);

#endif
