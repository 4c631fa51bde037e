/* Removing a log's oldest segments, by age or by size. */
#ifndef CL_RETENTION_H
#define CL_RETENTION_H

#include "lib/log/segment.h"

#define CL_UNLIMITED UINT64_MAX

typedef struct cl_retention {
    uint64_t age; /* in microseconds */
    uint64_t size;
    uint64_t max_size;
} cl_retention;

/* Gives CHANGELOG_END if there is no option of that name. `error` must not be NULL. */
changelog_status cl_retention_set(cl_retention *retention, const char *name, const char *value,
                                  changelog_error *error);
bool cl_retention_has_expired(const cl_retention *retention, int64_t time);
changelog_status cl_retention_apply(const cl_retention *retention, const cl_folder *log,
                                    const cl_durable *state, changelog_error *error);

#endif
