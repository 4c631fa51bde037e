/* Apply's own tables, in the target's schema `changelog`. formats/target.md specifies them. */
#ifndef APPLY_STORE_H
#define APPLY_STORE_H

#include "server/plugin_options.h"
#include "sink/apply/target.h"
#include "sink/health.h"
#include "sink/position.h"

/* The log that a target follows, and how. */
typedef struct followed_log {
    cl_buffer source; /* its database and system, for people */
    cl_buffer id;     /* empty for a log that has none yet */
    cl_buffer filters;
    size_t exclusion_at, exclusion_size; /* where those have the list of --exclude-columns */
    plugin_options options;              /* of capture */
    uint64_t start;                      /* of a new target */
} followed_log;

void followed_log_free(followed_log *log);

/* Creates the tables if need be, and checks that they are for this log. Others are fenced off. */
changelog_status store_open(target *copy, const followed_log *log, const char *subscriber,
                            uint64_t holder, changelog_error *error);
/* Into a target whose rules are new, and a zeroed position. */
changelog_status store_load(target *copy, const followed_log *log, sink_position *position,
                            sink_counts *counts, changelog_error *error);
/* Also stores the entries whose relations have given their names to types. */
changelog_status store_types(target *copy, changelog_error *error);
/* Stores the entries that have changed, and the position, in the open transaction. */
changelog_status store_save(target *copy, const sink_position *position, const sink_counts *counts,
                            uint64_t holder, changelog_error *error);

#endif
