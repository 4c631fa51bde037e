/* A place in a stream, given as a position or as a time. */
#ifndef CLI_BOUND_H
#define CLI_BOUND_H

#include "changelog.h"

typedef enum bound_kind { BOUND_NONE, BOUND_POSITION, BOUND_TIME } bound_kind;

/* The seq of a position given as an LSN alone, which stands after the whole transaction. */
#define BOUND_LAST_SEQ UINT64_MAX

typedef struct bound {
    bound_kind kind;
    uint64_t lsn;
    uint64_t seq;
    int64_t micros; /* since 2000-01-01 UTC */
} bound;

/* Reads LSN, LSN:SEQ or a time. On false it has reported an error that names `option`. */
bool bound_parse(const char *option, const char *text, bound *result);

/* Whether a committed change lies after the bound. One without a time is after no time. */
bool bound_is_passed(const bound *limit, const changelog_transaction *txn, uint64_t seq);

/* Whether two bounds are of one kind, and `first` is the later. */
bool bound_is_after(const bound *first, const bound *second);

#endif
