/* How far a snapshot has come, on standard error. */
#ifndef CLI_CAPTURE_PROGRESS_H
#define CLI_CAPTURE_PROGRESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct progress {
    size_t tables;
    size_t tables_done;
    int64_t blocks;
    int64_t blocks_done;
    int64_t rows;
    int64_t started_ms;
    int64_t shown_ms;
    bool terminal;
} progress;

/* Set `tables` and `blocks` first. */
void progress_begin(progress *state, uint64_t lsn);
/* Shows it if that is due: in place on a terminal, and otherwise as a line now and then. */
void progress_show(progress *state);
void progress_end(const progress *state, bool succeeded);

#endif
