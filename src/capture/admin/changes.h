/* Changes from a log, a slot or a live table, each passed to a function. */
#ifndef CAPTURE_CHANGES_H
#define CAPTURE_CHANGES_H

#include "capture/source.h"
#include "common/selection.h"

typedef struct change_visit {
    changelog_status (*visit)(void *context, changelog_change change, changelog_error *error);
    void *context;
    uint64_t after; /* earlier transactions are skipped; it advances with those that are read */
    uint64_t until; /* later ones are left out */
    bool passed;    /* one of those was seen */
    const cl_selection *selection; /* the filters to read with, or NULL */
} change_visit;

changelog_status changes_of_log(const char *path, change_visit *visit, changelog_error *error);

/* These two need an open transaction. The first does not move the slot. */
changelog_status changes_of_slot(channel *from, const char *slot, change_visit *visit,
                                 changelog_error *error);
/* The rows that the connection's snapshot sees, as changes of the kind CHANGELOG_SNAPSHOT. */
changelog_status changes_of_table(channel *from, uint32_t relation, change_visit *visit,
                                  changelog_error *error);

#endif
