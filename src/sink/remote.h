/* A log that `changelog serve` offers. The program curl does HTTP and TLS, and pipes in frames. */
#ifndef SINK_REMOTE_H
#define SINK_REMOTE_H

#include <sys/types.h>

#include "common/program/text.h"

/* One request under way. Zeroed is none. */
typedef struct remote {
    pid_t child;
    int body;
    int complaints;
} remote;

bool is_url(const char *path);
/* Appends &NAME=VALUE, unless the value is NULL. */
void query_add(cl_buffer *query, const char *name, const char *value);

/*
 * Sends a request with the token in $CHANGELOG_TOKEN, and waits for the answer's headers. An error
 * is transient if the server cannot be reached or is busy. `body` does not block.
 */
changelog_status remote_open(remote *self, const char *method, const char *url, const char *route,
                             changelog_error *error);
/* After the end of `body`. The error is transient if that was cut off. */
changelog_status remote_finish(remote *self, changelog_error *error);
void remote_free(remote *self);

#endif
