/* One run of capture: what was asked for, and the log that it holds open. */
#ifndef CLI_CAPTURE_H
#define CLI_CAPTURE_H

#include "server/connection.h"
#include "server/plugin_options.h"

#define MOST_JOBS 64
#define DEFAULT_WINDOW (INT64_C(256) << 20)

typedef struct capture {
    server_address address;
    const char *log;
    const char *slot;
    plugin_options options; /* as given */
    int jobs;
    int64_t window; /* bytes of WAL to read at a time through SQL; 0 for streaming only */
    bool once;
    bool no_snapshot;
    bool accept_gap;
    bool change_options;
    bool as_before; /* take the options and the state of the snapshot from the log */

    changelog_writer *writer;
    problem failure;
    bool connected;    /* at some time in this run */
    bool progressed;   /* since the last failure */
    bool created_slot; /* in this run */
    uint64_t goal;     /* of --once; 0 until known */
    int request_failures;
} capture;

/* Follows the slot into the open log until done, stopped or refused. Returns the exit status. */
int capture_run(capture *run);
void capture_free(capture *run);

/* Reads --jobs. On false it has reported the mistake. */
bool capture_parse_jobs(capture *run, const char *command, const char *text);

#endif
