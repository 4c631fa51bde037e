/* Finds a transaction in a log from labels and the heads of frames, without decompressing. */
#ifndef CL_SEARCH_H
#define CL_SEARCH_H

#include "lib/log/segment.h"

/* The first transaction whose LSN is above `position` and whose time is at least `time`. */
typedef struct cl_search_goal {
    uint64_t position;
    int64_t time;
} cl_search_goal;

typedef struct cl_place {
    uint64_t position; /* just before the transaction */
    uint64_t offset;   /* of that position in the segment */
    uint64_t lsn;      /* 0 if the segment has no such transaction */
    int64_t time;      /* its own, or else the latest before it */
} cl_place;

/* CHANGELOG_END if the segment is gone. After damage, `place` is as far as the search came. */
changelog_status cl_search_segment(const cl_folder *log, const cl_segments *segments, size_t index,
                                   cl_search_goal goal, cl_place *place, changelog_error *error);
/* As changelog_log_find_time. */
changelog_status cl_search_time(const cl_folder *log, const cl_segments *segments, int64_t time,
                                uint64_t *position, changelog_error *error);

#endif
