/* Texts by name: a writer's notes, and a subscriber's filters. */
#ifndef CL_PAIRS_H
#define CL_PAIRS_H

#include "format/pack.h"

/* Zeroed is empty. */
typedef struct cl_pairs {
    char **texts; /* name, value, name, value, ..., NULL */
    size_t count;
} cl_pairs;

void cl_pairs_free(cl_pairs *pairs);
const char *cl_pairs_get(const cl_pairs *pairs, const char *name);
/* A NULL value removes the name. False when out of memory. */
bool cl_pairs_set(cl_pairs *pairs, const char *name, const char *value);
bool cl_pairs_hold(const cl_pairs *pairs, const char *name, const char *value);

void cl_pairs_write(cl_buffer *out, const cl_pairs *pairs);
void cl_pairs_read(cl_cursor *in, cl_arena *scratch, cl_pairs *pairs);

#endif
