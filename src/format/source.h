/* The body of a START frame: where the stream comes from, and the options that shape it. */
#ifndef CL_SOURCE_H
#define CL_SOURCE_H

#include "format/pack.h"

typedef struct cl_field {
    const char *name;
    const char *value;
} cl_field;

typedef struct cl_source {
    const char *system;
    const char *database;
    const char *slot;
    const char *server_version;
    const char *encoding;
    cl_field *options;
    size_t option_count;
} cl_source;

void cl_source_write(cl_buffer *out, const cl_source *source);
bool cl_source_read(cl_cursor *in, cl_arena *arena, cl_source *source);
/* A field or an option by name; NULL if there is none. */
const char *cl_source_get(const cl_source *source, const char *name);

#endif
