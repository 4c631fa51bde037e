/* Frames that capture writes itself, or changes so that they fit a log of an earlier server. */
#ifndef CAPTURE_REWRITE_H
#define CAPTURE_REWRITE_H

#include "format/envelope.h"
#include "format/start.h"
#include "server/identity.h"
#include "server/plugin_options.h"

/* Its fields point into the arguments and `arena`. */
cl_start start_of(const server_identity *server, const char *slot, const plugin_options *options,
                  cl_arena *arena);

/* In each, the new frame lies in `room`. */
cl_span start_frame(const server_identity *server, const char *slot, const plugin_options *options,
                    cl_buffer *room);
/* Makes a START frame name another source. */
changelog_status rewrite_start(cl_span *frame, const char *system, const char *database,
                               cl_buffer *room, changelog_error *error);
/* Adds `shift` to the position in a COMMIT frame. */
changelog_status rewrite_commit(cl_span *frame, uint64_t shift, cl_buffer *room,
                                changelog_error *error);

#endif
