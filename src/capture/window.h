/*
 * Reads one stretch of WAL into the log through SQL, and confirms it. The server sends nothing
 * until it has decoded all that was asked for, and skips WAL several times faster than it decodes
 * it. So a large window is cut in two parts, and a helper connection takes one, from a temporary
 * copy of the slot.
 */
#ifndef CAPTURE_WINDOW_H
#define CAPTURE_WINDOW_H

#include "capture/capture.h"
#include "capture/loop.h"

typedef struct window_part {
    channel *from; /* NULL if there is no such part */
    uint64_t end;
    bool may_decline; /* the plugin was asked to skip, and has sent nothing yet */
} window_part;

typedef struct window_reader {
    capture *run;
    const server_identity *server;
    channel control; /* its connection is borrowed */
    channel helper;
    uint64_t read_to;
    window_part part; /* the one that begins there */
    window_part next;
    bool lacks_helper;
    /* Our plugin skips WAL faster than a slot advances, but declines behind a long transaction. */
    bool plugin_skips;
    uint64_t wal_bytes; /* read so far */
    uint64_t frame_bytes;
} window_reader;

/* `control` is an idle replication connection. All the arguments are borrowed. */
window_reader window_reader_new(capture *run, session *control, const server_identity *server,
                                const plugin_options *options);
void window_reader_free(window_reader *reader);

/* Asks for `size` bytes of WAL from the log's position on. The slot is as it was just read. */
changelog_status window_open(window_reader *reader, const slot_state *slot, uint64_t size,
                             changelog_error *error);
/* A step of an activity. The window may close before its end, and the next goes on from there. */
changelog_status window_read(window_reader *reader, wakeup *wake, changelog_error *error);
/* Whether it was the server that ended the last step, with an error. */
bool window_was_refused(const window_reader *reader);
/* Drops what has not been read. The control connection is idle afterwards, unless it is lost. */
void window_abandon(window_reader *reader);

static inline bool window_is_open(const window_reader *reader)
{
    return reader->part.from != NULL;
}

#endif
