/*
 * Rounds of reloads, one at a time: of all tables, for a request, or of the tables that need a
 * repair. A round copies, waits for a look at the catalogs, and commits. Finished copies survive a
 * kill.
 */
#ifndef CAPTURE_RELOAD_H
#define CAPTURE_RELOAD_H

#include "capture/reload/copier.h"
#include "capture/reload/sequel.h"
#include "capture/repair/watch.h"

/* Set the first field, and leave the rest zero. It must not be moved once it is open. */
typedef struct reloader {
    watch *eye;

    enum { NO_ROUND, ROUND_COPYING, ROUND_COPIED } phase;
    uint64_t copied_serial; /* of the last look that began before the copying ended */
    bool changed_options;   /* the stream has to start again */
    copier copy;
    staging staged;
    sequel rest;
    request asked;
    int64_t began_ms;
    int64_t rest_until_ms;
    backoff pauses;
} reloader;

/* Takes up what an earlier run has left. A log's first tables are copied here, before any stream.
 */
changelog_status reloader_open(reloader *rounds, changelog_error *error);
void reloader_free(reloader *rounds);

/* When a reload of all tables or for a request wants its next look; INT64_MAX if there is none. */
changelog_status reloader_next_ms(reloader *rounds, int64_t *next_ms, changelog_error *error);
/*
 * After a look has been judged, and between two of the log's transactions: commits a round that
 * waits for it, or begins one. `repairs` allows one for the tables that need a repair.
 */
changelog_status reloader_take_turn(reloader *rounds, bool repairs, changelog_error *error);
/* An activity's step, which never ends. */
changelog_status reloader_step(reloader *rounds, wakeup *wake, changelog_error *error);

#endif
