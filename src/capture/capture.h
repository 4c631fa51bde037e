/* Capture: it copies a database's tables into a log, and follows their changes. */
#ifndef CAPTURE_H
#define CAPTURE_H

#include "capture/repair/ledger.h"
#include "capture/retry.h"
#include "capture/source.h"

#define MOST_JOBS 64
#define DEFAULT_WINDOW (INT64_C(256) << 20)

/* Options of the log's writer. Those of retention come first. */
enum { RETAIN_AGE, RETAIN_SIZE, MAX_SIZE, SEGMENT_SIZE, WRITER_OPTIONS };

/* Set what is asked for, and leave the rest zero. */
typedef struct capture {
    const source *source; /* NULL for the log's own */
    server_address address;
    const char *path; /* of the log */
    const char *slot;
    plugin_options options; /* as given */
    const char *writer_options[WRITER_OPTIONS];
    bool no_pack;
    const char *whole_rows; /* a list of tables, or NULL */
    int jobs;
    int64_t window; /* bytes of WAL to read at a time through SQL; 0 for streaming only */
    bool once;
    bool no_snapshot;
    bool repair_off;
    bool accept_gap;
    bool new_source;
    bool change_options;
    bool as_before; /* take the options and the state of the snapshot from the log */
    /* Shows a copy's progress in place, or erases it for NULL. Without it, there are notices. */
    void (*show_progress)(const char *line);

    intake log;
    retries tries;
    bool connected;    /* at some time in this run */
    bool created_slot; /* in this run */
    uint64_t goal;     /* of --once; 0 until known */
    int request_failures;
    int outdated_copies; /* snapshots in a row that some table was too new for */
    ledger book;
} capture;

/* Opens the log, or closes and opens it again. */
changelog_status capture_open_log(capture *run, changelog_error *error);
/*
 * Applies the retention options. The ledger must have saved what they remove, so unless it is
 * `urgent`, this may leave it to a later call.
 */
changelog_status capture_trim(capture *run, bool urgent, changelog_error *error);
/* Follows the slot into the open log until done, stopped or refused. */
changelog_status capture_run(capture *run, changelog_error *error);
/*
 * Asks the log's capture to reload tables, whose names end in NULL. With `wait`, it returns when
 * they are in the log, and stands in for capture if none is running.
 */
changelog_status capture_resnapshot(capture *run, char *const *tables, bool wait,
                                    changelog_error *error);
void capture_free(capture *run);

#endif
