/* Carries out a plan over several connections that share one snapshot. */
#ifndef CAPTURE_WORKERS_H
#define CAPTURE_WORKERS_H

#include "capture/loop.h"
#include "capture/reload/plan.h"

typedef struct shared_snapshot {
    char name[64]; /* from pg_export_snapshot */
    uint64_t lsn;  /* it includes no later transaction */
    visibility view;
    int64_t micros;
    const plugin_options *options;
    bool accepts_truncated; /* copy a table even if it was truncated since the snapshot */
} shared_snapshot;

typedef struct crew crew;

/* It borrows all three. */
crew *crew_new(capture *run, plan *work, const shared_snapshot *snapshot);
/* An activity's step. Each table is staged as soon as it is whole, or else marked as outdated. */
changelog_status crew_step(crew *team, wakeup *wake, changelog_error *error);
void crew_free(crew *team);

#endif
