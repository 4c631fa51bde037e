/* One run of capture: what was asked for, and the log that it holds open. */
#ifndef CLI_CAPTURE_H
#define CLI_CAPTURE_H

#include "capture/retry.h"
#include "server/connection.h"
#include "server/plugin_options.h"

#define MOST_JOBS 64
#define DEFAULT_WINDOW (INT64_C(256) << 20)

/* These go to the log's writer under the same names. Those of retention come first. */
enum { RETENTION_OPTIONS = 3, WRITER_OPTIONS = 4 };

typedef struct acknowledger acknowledger;

typedef struct capture {
    server_address address;
    const char *log;
    const char *slot;
    plugin_options options; /* as given */
    const char *writer_options[WRITER_OPTIONS];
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
    bool created_slot; /* in this run */
    uint64_t goal;     /* of --once; 0 until known */
    retries tries;
    int request_failures;
    int outdated_copies;        /* snapshots in a row that some table was too new for */
    acknowledger *acknowledger; /* NULL unless one is running */
} capture;

/* Opens the log, or closes and opens it again. Returns the exit status. */
int capture_open_log(capture *run);
/* Follows the slot into the open log until done, stopped or refused. Returns the exit status. */
int capture_run(capture *run);
void capture_free(capture *run);

/* Reads --jobs. On false it has reported the mistake. */
bool capture_parse_jobs(capture *run, const char *command, const char *text);

#endif
