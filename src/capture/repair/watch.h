/* Keeps an eye on the server's catalogs: a cheap probe again and again, and a reading if need be.
 */
#ifndef CAPTURE_WATCH_H
#define CAPTURE_WATCH_H

#include "capture/capture.h"
#include "capture/catalog/definitions.h"
#include "capture/loop.h"

/* The catalogs under one snapshot. */
typedef struct look {
    server_catalog found;
    PGresult *definitions[DEFINITION_QUERIES];
    visibility view;
    uint64_t position; /* the log has all that the snapshot includes once it is complete to here */
    int64_t micros;
    uint64_t serial; /* how many probes had begun when this one did, itself included */
} look;

/* Set the first two fields, and leave the rest zero. */
typedef struct watch {
    capture *run;
    const server_identity *server;

    look last;
    bool wanted;             /* the next probe gives a look even if nothing has changed */
    bool ready;              /* the look waits for its judgement; clear this to go on */
    changelog_error failure; /* of the last try; its code is CHANGELOG_OK if that went well */

    session *db;
    enum { RESTING, PROBING, BEGINNING, ANCHORING, READING, DEFINING, ENDING } phase;
    bool serves_want;
    catalog_rows rows;
    int query;
    PGresult *probe; /* as of the catalog */
    int64_t began_ms;
    int64_t read_ms;
    int64_t soonest_ms; /* for a probe that is wanted */
    int64_t next_ms;    /* for any other */
} watch;

/* An activity's step, which never ends. After a failure it rests, and then connects anew. */
changelog_status watch_step(watch *eye, wakeup *wake, changelog_error *error);
/* Waits for a look. It is not left ready. */
changelog_status watch_look_now(watch *eye, changelog_error *error);
/* Has the next look read the catalogs anew, as it must after a change of the options. */
void watch_forget(watch *eye);
void watch_free(watch *eye);

#endif
