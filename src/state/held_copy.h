/* A copy that can tell its rows as of one position of the log, so that verify can check it. */
#ifndef STATE_HELD_COPY_H
#define STATE_HELD_COPY_H

#include "common/error.h"
#include "common/memory.h"

typedef struct copy_visitor {
    void *context;
    /* Comes first. `subscriber` is the one whose filters the copy has. */
    changelog_status (*begin)(void *context, uint64_t position, const char *subscriber,
                              changelog_error *error);
    /* For each leaf, before its rows. `defect` is why it has none to tell, or NULL. */
    changelog_status (*leaf)(void *context, const changelog_table *shape, const char *defect,
                             changelog_error *error);
    /* The text of each column of that leaf, with NULL data for NULL. */
    changelog_status (*row)(void *context, const changelog_table *shape, const cl_span *texts,
                            changelog_error *error);
} copy_visitor;

typedef struct held_copy {
    void *context;
    changelog_status (*read)(void *context, const char *log, const copy_visitor *visitor,
                             changelog_error *error);
} held_copy;

#endif
