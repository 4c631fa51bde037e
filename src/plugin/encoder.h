/* Everything that turns rows into frames under one set of options. */
#ifndef PG_CHANGELOG_ENCODER_H
#define PG_CHANGELOG_ENCODER_H

#include "plugin/row.h"
#include "plugin/table_cache.h"

typedef struct Encoder {
    MemoryContext memory;
    MemoryContext row_memory; /* for one change; its user resets it */
    cl_allocator allocator;
    cl_arena option_arena;
    Options options;
    Settings pinned; /* clear it for each transaction */
    Describer describer;
    TableCache *tables;
    cl_writer writer;
    RowWorkspace row;
} Encoder;

/*
 * Needs a transaction. `options` is a list of DefElem. With a `slot`, a START frame comes first.
 * The encoder lives until the current memory context ends.
 */
Encoder *encoder_create(List *options, const char *slot, cl_sink *sink, void *sink_context);

#endif
