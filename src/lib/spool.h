/* Holds the frames of one transaction until it ends: in memory at first, then in a file. */
#ifndef CL_SPOOL_H
#define CL_SPOOL_H

#include "common/error.h"
#include "format/frame.h"

/* The changes of one frame, still encoded. */
typedef struct cl_part {
    cl_body body;
    bool stable;     /* the body outlives further input */
    unsigned flags;  /* of the frame */
    uint64_t offset; /* of the frame in the input */
    uint64_t count;  /* as the head says; CL_UNCOUNTED for a COMMIT */
    uint64_t kept;   /* how many of the changes count */
} cl_part;

#define CL_UNCOUNTED UINT64_MAX

/* Shared by the spools of a reader. */
typedef struct cl_spool_budget {
    char *directory; /* NULL for the default */
    uint64_t limit;
    uint64_t used;
} cl_spool_budget;

typedef struct cl_spool {
    cl_spool_budget *budget;
    cl_buffer memory;
    int fd; /* -1 while in memory */
    uint64_t size;
    uint64_t last; /* where the last part begins */
} cl_spool;

void cl_spool_init(cl_spool *spool, cl_spool_budget *budget);
/* Leaves it empty, and usable again. */
void cl_spool_clear(cl_spool *spool);

changelog_status cl_spool_append(cl_spool *spool, const cl_part *part, changelog_error *error);
/* Discards so many of the last changes. */
changelog_status cl_spool_withdraw(cl_spool *spool, uint64_t changes, changelog_error *error);
/* Reads the part at `*at`, which is 0 at first, and moves on. Its body may be put in `storage`. */
changelog_status cl_spool_read(const cl_spool *spool, uint64_t *at, cl_buffer *storage,
                               cl_part *part, changelog_error *error);

#endif
