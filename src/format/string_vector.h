/* String vectors: lengths and joined bytes, with or without a dictionary. */
#ifndef CL_STRING_VECTOR_H
#define CL_STRING_VECTOR_H

#include "format/integers.h"

typedef struct cl_strings {
    const cl_span *entries;
    size_t entry_count;
    const int64_t *indexes; /* for each string, its entry; NULL when they correspond one to one */
    cl_span joined;         /* the bytes of all entries */
} cl_strings;

/* `count` is at least 1, and the strings total less than 4 GB. */
void cl_strings_write(cl_encoder *encoder, const cl_span *strings, size_t count);
bool cl_strings_read(cl_cursor *in, cl_arena *scratch, size_t count, cl_strings *strings);

#endif
