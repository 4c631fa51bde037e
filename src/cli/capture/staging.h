/* Finished copies of tables, which wait in files until the stream reaches their position. */
#ifndef CLI_CAPTURE_STAGING_H
#define CLI_CAPTURE_STAGING_H

#include "capture/capture.h"
#include "capture/folder.h"

typedef struct staged_copy {
    uint64_t lsn;
    int64_t micros;
    uint32_t table;
} staged_copy;

/* In the order of their positions. Free `copies`. */
typedef struct staging {
    staged_copy *copies;
    size_t count;
} staging;

/* Also removes the files that are unfinished, or whose position the log has reached. */
bool staging_list(capture *run, staging *staged);
bool staging_clear(capture *run);

/*
 * Moves the copies that the stream has passed to one byte beyond it. WAL records end at multiples
 * of 8, so no transaction has that position.
 */
bool staging_postpone(capture *run);

/* The place in the WAL that a position stands for. */
static inline uint64_t without_postponement(uint64_t lsn)
{
    return lsn % 8 == 1 ? lsn - 1 : lsn;
}

bool staging_open(capture *run, staged_copy copy, draft *output);
bool staging_write(capture *run, draft *output, const char *frame, size_t size);
bool staging_finish(capture *run, draft *output);

/* Appends one copy's frames to the log. A copy that proves damaged is removed. */
bool staging_append(capture *run, staged_copy copy);

#endif
