/* What an exporter keeps for each table. */
#ifndef CL_ARROW_TARGET_H
#define CL_ARROW_TARGET_H

#include "lib/arrow/history.h"

typedef struct cl_target {
    uint32_t id;
    const changelog_table *table; /* what the plan was made for; NULL before the first */
    changelog_plan plan;
    cl_arena arena;      /* for the plan's names */
    cl_records *records; /* those that rows are added to, or NULL; the exporter owns them */
    cl_run run;          /* rows that are not yet in the records */
} cl_target;

/* Pointers to targets, in the order of their ids. Zeroed is empty. */
typedef cl_buffer cl_targets;

static inline size_t cl_target_count(const cl_targets *targets)
{
    return targets->size / sizeof(cl_target *);
}

static inline cl_target *cl_target_at(const cl_targets *targets, size_t index)
{
    return ((cl_target **)targets->data)[index];
}

/* Adds it if need be. NULL when out of memory. */
cl_target *cl_target_find(cl_targets *targets, uint32_t id);
void cl_target_remove(cl_targets *targets, uint32_t id);
void cl_targets_free(cl_targets *targets);

/* Whether the description has the same name, columns and key as the target's. */
bool cl_target_fits(const cl_target *target, const changelog_table *table);
/* Makes it the target's description, and says whether it differs from the last in any way. */
bool cl_target_set_table(cl_target *target, const changelog_table *table);
changelog_status cl_target_plan(cl_target *target, const changelog_table *table,
                                const changelog_plan *plan, changelog_error *error);

#endif
