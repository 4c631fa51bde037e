/* What the unit tests share: seeded random numbers, and streams made without a server. */
#ifndef TEST_SUPPORT_H
#define TEST_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/description.h"
#include "format/writer.h"

uint64_t random_next(uint64_t *seed);
size_t random_below(uint64_t *seed, size_t limit);

/* A table public.NAME whose columns c0, c1, ... have these kinds. c0 is the key. */
cl_description describe(cl_arena *arena, uint32_t id, const char *name, const uint8_t *kinds,
                        size_t count);

/* A writer that collects its frames as pg_recvlogical would, with the table t(int64, text, bytea).
 */
typedef struct stream {
    cl_buffer bytes;
    cl_writer writer;
    cl_arena arena;
    cl_buffer description;
    cl_shape table;
} stream;

void stream_open(stream *out, size_t max_frame_size, bool compress);
/* Begins a new connection, as after a kill. */
void stream_reconnect(stream *out);
void stream_close(stream *out);
void stream_insert(stream *out, int64_t id, cl_span bytes);
void stream_commit(stream *out, uint64_t lsn);

/*
 * Feeds `bytes` in pieces of `piece` bytes and appends each change as a JSON line to `lines`, which
 * stays NUL-terminated. `options` is names and values up to a NULL. Returns the last status.
 */
changelog_status read_lines(cl_span bytes, size_t piece, const char *const *options,
                            cl_buffer *lines, changelog_error *error);

#endif
