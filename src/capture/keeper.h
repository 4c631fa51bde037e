/*
 * Keeps the log's tables equal to the server's, beside the stream: it has the ledger read the log
 * and the watch look at the catalogs, and then tells readers what they lack, by DDL changes and
 * reloads.
 */
#ifndef CAPTURE_KEEPER_H
#define CAPTURE_KEEPER_H

#include "capture/definer.h"
#include "capture/reload/reload.h"

/* Zeroed can be freed. It must not be moved once it is open. */
typedef struct keeper {
    capture *run;
    const server_identity *server;
    bool done; /* with --once, nothing is left to do */

    watch eye;
    definer defined;
    reloader rounds;
    int looks;
    int64_t next_chores_ms;
    int64_t next_save_ms;
    cl_buffer report;
    backoff failures; /* of the watch */
} keeper;

/* For a log that is attached. It has a slot afterwards, and a new one has its first tables. */
changelog_status keeper_open(keeper *tables, capture *run, const server_identity *server,
                             changelog_error *error);
void keeper_free(keeper *tables);

/* An activity's step. It ends when it is done, or when the stream has to start again. */
changelog_status keeper_step(void *self, wakeup *wake, changelog_error *error);
/* Whether it has been waiting for this place between two transactions. */
bool keeper_has_turn(const keeper *tables);
/* When it is done: fails if a repair has. */
changelog_status keeper_outcome(const keeper *tables, changelog_error *error);

#endif
