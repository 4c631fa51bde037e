/* Changes from a log, a slot or a live table, each passed to a function. */
#ifndef CLI_OPS_CHANGES_H
#define CLI_OPS_CHANGES_H

#include "server/snapshot.h"

typedef struct change_visit {
    void (*visit)(void *context, changelog_change change);
    void *context;
    uint64_t after; /* earlier transactions are skipped; it advances with those that are read */
    uint64_t until; /* later ones are left out */
    bool passed;    /* one of those was seen */
} change_visit;

bool changes_of_log(const char *path, change_visit *visit, problem *failure);

/* These two need an open transaction. The first does not move the slot. */
bool changes_of_slot(PGconn *connection, const char *slot, const plugin_options *options,
                     change_visit *visit, problem *failure);
/* The rows that the connection's snapshot sees, as changes of the kind CHANGELOG_SNAPSHOT. */
bool changes_of_table(PGconn *connection, const char *schema, const plugin_options *options,
                      uint32_t relation, change_visit *visit, problem *failure);

#endif
