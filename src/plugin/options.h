#ifndef PG_CHANGELOG_OPTIONS_H
#define PG_CHANGELOG_OPTIONS_H

#include "plugin/compat.h"

#include "format/writer.h"

typedef struct Options {
    cl_writer_options writer;
    bool changed_only; /* row-image=changed */
    cl_selection selection;
    const cl_entry *publications;
    bool partition_root;
    bool rewrites;
    bool local_only; /* origin=none */
    bool messages;
    bool streaming;
    XLogRecPtr skip_to;

    cl_field *given; /* as the client spelled them, for the START frame */
    size_t given_count;
} Options;

/* Takes a list of DefElem. The result lives in the current memory context and in `arena`. */
void options_parse(Options *options, List *given, cl_arena *arena);

#endif
