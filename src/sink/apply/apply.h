/* The sink that keeps a copy of the log's tables in another PostgreSQL database. */
#ifndef APPLY_APPLY_H
#define APPLY_APPLY_H

#include "server/connection.h"
#include "sink/apply/target.h"
#include "sink/sink.h"

/* Begin with apply_sink_new. Then set the subscription, `follow`, `batch_ms` and the next group. */
typedef struct apply_sink {
    sink base;
    server_address address;
    void (*show_progress)(const char *line); /* on a terminal; a NULL line erases it */

    target copy;
    uint64_t holder; /* tells this process from any other */
    bool has_run;
    bool is_in_transaction; /* of the target */
    bool is_own;            /* the source's transaction is one of capture's own */
    bool is_new_own;        /* and none of its changes has come yet */
    bool doubts_types;
    size_t most_touched; /* the tables that one transaction of the target can lock */
    uint64_t stored_position;
    uint64_t tidied_to; /* `covered` when displaced tables were last looked for */
    sink_counts counts, committed_counts, reported_counts, first_counts;
    int64_t counted_at, careful_since, bound_at, shown_at, began_at;
    int64_t last_commit_micros; /* in the source */
} apply_sink;

apply_sink apply_sink_new(void);
changelog_status apply_run(apply_sink *apply, changelog_error *error);
void apply_sink_free(apply_sink *apply);

#endif
