/* A place in a stream, as people type it: a position or a time. */
#ifndef CL_POINT_H
#define CL_POINT_H

#include <time.h>

#include "common/error.h"

typedef enum cl_point_kind {
    CL_POINT_NONE,
    CL_POINT_POSITION,
    CL_POINT_TIME,
    CL_POINT_LATEST /* the end of what there is now */
} cl_point_kind;

/* The seq of a position given as an LSN alone, which stands after the whole transaction. */
#define CL_LAST_SEQ UINT64_MAX

typedef struct cl_point {
    cl_point_kind kind;
    uint64_t lsn;
    uint64_t seq;
    int64_t micros; /* since 2000-01-01 UTC */
} cl_point;

/*
 * Reads LSN, LSN:SEQ, `latest`, a date and time, or a duration before now. A failure's message is a
 * clause that says why.
 */
changelog_status cl_point_parse(const char *text, cl_point *point, changelog_error *error);

/* Times in the unit of commit times. */
int64_t cl_micros_of(struct timespec time);
int64_t cl_now(void);

#endif
