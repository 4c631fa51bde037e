/*
 * Holds a request's readers to its token. An exclusion follows what it names: a table, partition or
 * column that has ever matched it stays hidden, also under another name.
 */
#ifndef SERVE_GUARD_H
#define SERVE_GUARD_H

#include "sink/serve/tables.h"
#include "sink/serve/tokens.h"

/* Zeroed, with the first two set, is ready. */
typedef struct guard {
    table_index *index;
    const grant *access;
    void *hidden;    /* a tsearch tree of marks */
    size_t versions; /* how many of the index's the marks are from, plus 1 */
} guard;

/* Narrows the filters, which must not outlive the guard. It fails if the token cannot be kept to.
 */
changelog_status guard_restrict(guard *own, cl_filters *filters, changelog_error *error);
void guard_free(guard *own);

#endif
