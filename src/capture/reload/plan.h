/* What one snapshot is to copy, cut into tasks for its workers. */
#ifndef CAPTURE_PLAN_H
#define CAPTURE_PLAN_H

#include "capture/reload/request.h"
#include "capture/reload/staging.h"

/* A table as the stream reports it. All of its tasks write to one file. */
typedef struct planned_table {
    uint32_t id;
    const char *name; /* lives as long as what it was planned from */
    size_t tasks_left;
    draft output;
    const struct task *writing; /* the only task that may write for now, or NULL for any */
    bool outdated;              /* it needs a later snapshot */
    bool counts_only;           /* it is not staged */
    int64_t rows;
    changelog_error *failure; /* of a table that may fail alone, or NULL */
} planned_table;

typedef struct task {
    planned_table *table;
    snapshot_range range;
    int64_t blocks;
} task;

/* A table's tasks follow each other, and the first has its truncate. */
typedef struct plan {
    planned_table *tables;
    size_t table_count;
    task *tasks;
    size_t task_count;
    int64_t blocks;
    bool tables_fail_alone;
} plan;

typedef struct chosen_leaf {
    uint32_t id;
    char *name;
    int64_t blocks; /* roughly */
    bool counts_only;
} chosen_leaf;

/* Leaves that are each copied or counted on their own. Zeroed is empty. */
typedef struct chosen_leaves {
    chosen_leaf *each;
    size_t count;
} chosen_leaves;

void chosen_leaves_add(chosen_leaves *leaves, uint32_t id, const char *name, int64_t blocks,
                       bool counts_only);
void chosen_leaves_free(chosen_leaves *leaves);

/* Plans the listed tables that are not staged and, if there is a request, that it names. */
plan plan_make(const PGresult *listing, const staging *staged, const request *asked, int jobs);
plan plan_of_leaves(const chosen_leaves *leaves, int jobs);
void plan_free(plan *work);

#endif
