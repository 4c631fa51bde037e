/* Tells how far a snapshot has come. */
#ifndef CAPTURE_PROGRESS_H
#define CAPTURE_PROGRESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Set the first three fields, and count the next three up. */
typedef struct progress {
    void (*show_in_place)(const char *line); /* as in capture.h */
    size_t tables;
    int64_t blocks;

    size_t tables_done;
    int64_t blocks_done;
    int64_t rows;

    int64_t started_ms;
    int64_t shown_ms;
    bool showing;
} progress;

void progress_begin(progress *state, uint64_t lsn);
/* Shows it if that is due: often in place, and otherwise as a notice now and then. */
void progress_show(progress *state);
void progress_erase(progress *state);
void progress_finish(progress *state);

#endif
