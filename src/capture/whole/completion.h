/* Completes a change from its kept row, and keeps the new row. */
#ifndef WHOLE_COMPLETION_H
#define WHOLE_COMPLETION_H

#include "capture/whole/leaves.h"
#include "compose/composer.h"

typedef struct completion {
    kept_leaves *leaves;
    composer *out;
    bool may_drop;    /* watch-columns applies */
    bool has_dropped; /* it has dropped an update */

    cl_cell before[CL_MAX_COLUMNS], after[CL_MAX_COLUMNS], kept[CL_MAX_COLUMNS];
    cl_row_space space;
} completion;

/* Adds changes of any kind and of any table to `out`. */
changelog_status complete_run(completion *work, cl_run run, changelog_error *error);

#endif
