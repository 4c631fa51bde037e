/*
 * The source's types, partitions and sequences, from the log's files of definitions. They are those
 * of capture's latest look, which may be later or earlier than the change that is being applied.
 */
#ifndef APPLY_OUTLINE_H
#define APPLY_OUTLINE_H

#include <sys/stat.h>

#include "state/definitions.h"

typedef struct outline_file {
    definitions records;
    struct stat seen;
    uint64_t readings;
} outline_file;

/* Set the first field, and leave the rest zero. */
typedef struct outline {
    const char *log;
    outline_file tables, types, sequences;
    uint64_t covered;      /* that look has seen all that the log has up to here */
    definitions passed_on; /* the sequences as the target has last got them */
    bool keeps_tables;     /* as they are, until a later position is awaited */
    uint64_t repairs_cover, repairs_end;
} outline;

/* Names the server that a file's ids are from. It is "" if the file does not say. */
const char *outline_source(const outline_file *file);
/* Reads the files that have changed. */
changelog_status outline_refresh(outline *known, changelog_error *error);
/* If capture is running, gives it a few seconds to cover the position. */
changelog_status outline_await(outline *known, uint64_t position, changelog_error *error);
/* The same. What capture has added to the log on seeing that position comes no later than `*end`.
 */
changelog_status outline_await_repairs(outline *known, uint64_t position, uint64_t *end,
                                       changelog_error *error);
void outline_free(outline *known);

#endif
