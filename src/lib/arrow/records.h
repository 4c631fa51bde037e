/* What a changelog_records holds: the arrays of a table's columns, and then the history columns. */
#ifndef CL_ARROW_RECORDS_H
#define CL_ARROW_RECORDS_H

#include "lib/arrow/array.h"

typedef enum cl_history_column {
    CL_CHANGE_TYPE,
    CL_COMMIT_TIMESTAMP,
    CL_COMMIT_VERSION,
    CL_SEQUENCE,
    CL_XID,
    CL_CHANGED_COLUMNS,
    CL_UNKNOWN_COLUMNS,
    CL_CONTEXT,
    CL_RESCUED,
    CL_PARTITION_ID,
    CL_TRUNCATE_REASON,
    CL_HISTORY_COLUMNS
} cl_history_column;

/*
 * Holds the latest large records to be released, by any thread, so that their buffers serve again.
 * The system takes longer to provide new memory than it takes to fill it.
 */
typedef struct cl_spare cl_spare;

cl_spare *cl_spare_new(void);
void cl_spare_release(cl_spare *spare);

typedef struct cl_records {
    changelog_records shown; /* first, so that either pointer is the other */
    size_t references;
    cl_spare *spare; /* where they go when released, or NULL */
    unsigned flags;
    cl_arena arena;
    size_t column_count; /* without the history columns */
    cl_array *columns;
    cl_array *history;
    cl_span *names;
    struct cl_records *next; /* for whoever queues them */
} cl_records;

/* The columns' names under a plan, valid UTF-8 and apart from the history columns, in `arena`. */
changelog_status cl_records_names(const changelog_table *table, const changelog_plan *plan,
                                  cl_arena *arena, const char ***names, changelog_error *error);

/* NULL when out of memory. Without a table there are only the history columns. */
cl_records *cl_records_new(const changelog_table *table, const char *const *names, unsigned flags);
/* New records take the spare buffers if those are of their table, and leave their own in the end.
 */
void cl_records_recycle(cl_records *records, cl_spare *spare);
/* Brings `shown` up to date, and reports what went wrong in the arrays. */
changelog_status cl_records_check(cl_records *records, changelog_error *error);
changelog_status cl_records_finish(cl_records *records, changelog_error *error);
bool cl_records_same_schema(const cl_records *a, const cl_records *b);
void cl_records_retain(cl_records *records);

#endif
