/*
 * The loop that every sink shares. It reads the changes, hands them to the sink's callbacks in
 * batches of whole transactions, commits the position, and begins again after a transient failure.
 */
#ifndef SINK_SINK_H
#define SINK_SINK_H

#include "common/program/backoff.h"
#include "sink/health.h"
#include "sink/input.h"
#include "sink/position.h"
#include "sink/range.h"
#include "sink/subscription.h"

typedef struct sink sink;

/* From a callback: drops the batch, and begins a new attempt at once. */
#define SINK_RESTART CHANGELOG_AGAIN

/*
 * Only `change` and `commit` are required. A callback returns CHANGELOG_END to end the run without
 * a failure. After a transient error the loop calls `close`, pauses, and makes a new attempt from
 * the committed position.
 */
typedef struct sink_type {
    /*
     * For a destination that stores the position in the same transaction as the changes. It
     * connects, and replaces the subscriber's position in `stored` with the one that it finds.
     */
    changelog_status (*recover)(sink *self, sink_position *stored, changelog_error *error);
    /* The table whose position a change counts for. Without it, that is change_table_id. */
    uint32_t (*table_of)(sink *self, changelog_change change);
    /* Called when the reader is ready. */
    changelog_status (*start)(sink *self, changelog_error *error);
    /* Called before the first change that the sink gets of a transaction. */
    void (*begin)(sink *self, const changelog_transaction *txn);
    changelog_status (*change)(sink *self, changelog_change change, changelog_error *error);
    /* Called after the last one. `whole` is false if an error cut the transaction short. */
    void (*end)(sink *self, bool whole);
    /* Called for a transaction of which the sink got no change. */
    void (*outcome)(sink *self, const changelog_transaction *txn);
    /* Makes the changes so far durable. A sink that has `recover` stores `reached` with them. */
    changelog_status (*commit)(sink *self, const sink_position *reached, changelog_error *error);
    /* Called before the loop may have to wait for input. */
    changelog_status (*idle)(sink *self, changelog_error *error);
    /* Ends each attempt, also one that failed to start, and drops what was not committed. */
    void (*close)(sink *self);
} sink_type;

/* A batch is committed after the transaction that takes it to either limit. */
typedef struct sink_pace {
    int64_t batch_ms;
    uint64_t batch_changes; /* 0 for no limit */
    bool is_eager;          /* commit at the end of the log, without waiting for a limit */
    int64_t backlog_ms;     /* replaces batch_ms, if longer, while more changes are waiting */
    int64_t quiet_ms;       /* commit this often when there are no changes */
    int64_t aside_ms;       /* try the tables that are set aside again this often */
    bool finishes; /* at the input's end, commit anyway, and try them while any comes further */
    uint64_t hold_until; /* commit nothing before this position has been reached */
} sink_pace;

/* A sink begins its own struct with this one. It sets the first group, and zeroes the rest. */
struct sink {
    const sink_type *type;
    sink_pace pace;            /* the callbacks may set or change it */
    subscription subscription; /* without a name, only its filters count and nothing is committed */
    char **paths;              /* what to read if there is no subscriber */
    range range;
    bool follow;
    bool uncommitted;

    input input;
    bool has_connected; /* to a URL */
    sink_position position;
    uint64_t committed; /* the lowest position of any table at the last commit */
    uint64_t reached;   /* all wanted changes up to here have been delivered */
    uint64_t batch_changes;
    bool may_commit; /* false after a failure that left the destination in an unknown state */
    int64_t batch_began_at, committed_at, acknowledged_at, set_aside_at;
    backoff retries;
    health health;
    health gaps;
    health extras;
    uint64_t progress_at_end; /* when it last came to the input's end */
};

/* Returns CL_ERROR_STOPPED if a signal ended the run, and fails if a table ends aside or with a
 * gap. */
changelog_status sink_run(sink *self, changelog_error *error);
void sink_free(sink *self);

/* For a sink that waits for its destination within a callback. NULL says that the wait is over. */
void sink_report_wait(sink *self, const changelog_error *cause);

/*
 * A sink that has `recover` may return this from `change` or `commit` when `error` concerns one
 * table alone. The batch is dropped and delivered again without that table. The table keeps its
 * position and holds the subscriber there, until a later try lets it catch up.
 */
changelog_status sink_set_aside(sink *self, uint32_t table_id, const char *name,
                                changelog_error *error);
/* Takes over the list of the tables that get their changes, but are known to lack rows or values.
 */
void sink_report_gaps(sink *self, health *gaps);
/* Copies the problems of what the sink derives from its tables. They show only in `status`. */
void sink_report_extras(sink *self, const health *now);

#endif
