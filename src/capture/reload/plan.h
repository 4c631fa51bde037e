/* What one snapshot is to copy, cut into tasks for its workers. */
#ifndef CAPTURE_PLAN_H
#define CAPTURE_PLAN_H

#include "capture/reload/request.h"
#include "capture/reload/staging.h"

/* A table as the stream reports it. All of its tasks write to one file. */
typedef struct planned_table {
    uint32_t id;
    const char *name; /* lives as long as the listing */
    size_t tasks_left;
    draft output;
    const struct task *writing; /* the only task that may write for now, or NULL for any */
    bool outdated;              /* it needs a later snapshot */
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
} plan;

/* Plans the listed tables that are not staged and, if there is a request, that it names. */
plan plan_make(const PGresult *listing, const staging *staged, const request *asked, int jobs);
void plan_free(plan *work);

#endif
