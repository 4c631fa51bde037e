/* Carries out a plan over several connections that share one snapshot. */
#ifndef CLI_CAPTURE_WORKERS_H
#define CLI_CAPTURE_WORKERS_H

#include "capture/plan.h"

typedef struct shared_snapshot {
    const char *name; /* from pg_export_snapshot */
    uint64_t lsn;
    int64_t micros;
    const plugin_options *options;
    bool accepts_truncated; /* copy a table even if it was truncated since the snapshot */
} shared_snapshot;

/* Stages each table as soon as it is whole, except those that it marks as outdated. */
bool workers_copy(capture *run, plan *work, const shared_snapshot *snapshot);

#endif
