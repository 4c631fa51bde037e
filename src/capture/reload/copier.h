/* One snapshot of the server, and the copies of tables that are staged under it. */
#ifndef CAPTURE_COPIER_H
#define CAPTURE_COPIER_H

#include "capture/reload/workers.h"

/* Set the first group, and leave the rest zero. It must not be moved once it has begun. */
typedef struct copier {
    capture *run;
    const server_identity *server;
    /* With neither, it copies all tables. Those that are staged already are left out. */
    const request *asked;
    chosen_leaves leaves;

    enum { CONNECTING, CREATING_SLOT, LISTING, COPYING } phase;
    plugin_options options;
    channel leader;   /* takes the snapshot, and holds it for the workers */
    const char *slot; /* to create; NULL for a temporary one */
    shared_snapshot snapshot;
    PGresult *listing;
    plan work; /* once it is COPYING */
    crew *workers;
} copier;

/*
 * An activity's step. The first takes the snapshot, which waits for nothing on a primary. If the
 * log has no slot yet, it creates that and copies at its start. Afterwards `work` tells how each
 * table has fared.
 */
changelog_status copier_step(void *self, wakeup *wake, changelog_error *error);
/* Lets go of the server, and keeps `work` and `snapshot`. */
void copier_disconnect(copier *copy);
/* After its end, a transient failure if some table needs a later snapshot. */
changelog_status copier_check_none_outdated(copier *copy, changelog_error *error);
void copier_free(copier *copy);

#endif
