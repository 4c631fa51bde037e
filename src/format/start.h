/* The body of a START frame: where the stream comes from, and the options that shape it. */
#ifndef CL_START_H
#define CL_START_H

#include "format/pack.h"

typedef struct cl_field {
    const char *name;
    const char *value;
} cl_field;

typedef struct cl_start {
    const char *system;
    const char *database;
    const char *slot;
    const char *server_version;
    const char *encoding;
    cl_field *options;
    size_t option_count;
} cl_start;

void cl_start_write(cl_buffer *out, const cl_start *start);
bool cl_start_read(cl_cursor *in, cl_arena *arena, cl_start *start);
/* A field or an option by name; NULL if there is none. */
const char *cl_start_get(const cl_start *start, const char *name);

#endif
