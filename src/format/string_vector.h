/* String vectors: lengths and joined bytes, with or without a dictionary. */
#ifndef CL_STRING_VECTOR_H
#define CL_STRING_VECTOR_H

#include "format/integers.h"

typedef struct cl_strings {
    const cl_span *entries;
    size_t entry_count;
    const int64_t *indexes;  /* for each string, its entry; NULL when they correspond one to one */
    cl_span joined;          /* the bytes of all entries */
    uint64_t repeated_bytes; /* of all strings, beyond `joined` */
} cl_strings;

/* `count` is at least 1, and the strings total less than 4 GB. */
void cl_strings_write(cl_encoder *encoder, const cl_span *strings, size_t count);
/* Fills `into` with the strings, which point into the input. */
bool cl_strings_read(cl_cursor *in, cl_arena *scratch, cl_span *into, size_t count,
                     cl_strings *strings);

#endif
