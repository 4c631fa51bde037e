/* A place in a stream, given as a position or as a time. */
#ifndef CLI_BOUND_H
#define CLI_BOUND_H

#include "common/point.h"

/* Reads LSN, LSN:SEQ or a time. On false it has reported an error that names `option`. */
bool bound_parse(const char *option, const char *text, cl_point *result);

/* Whether a committed change lies after the bound. One without a time is after no time. */
bool bound_is_passed(const cl_point *limit, const changelog_transaction *txn, uint64_t seq);

/* Whether two bounds are of one kind, and `first` is the later. */
bool bound_is_after(const cl_point *first, const cl_point *second);

#endif
