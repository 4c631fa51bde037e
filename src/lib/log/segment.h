/* A log's segments: their names, their labels, and the list of them. */
#ifndef CL_SEGMENT_H
#define CL_SEGMENT_H

#include "common/point.h"
#include "lib/log/durable.h"

#include <inttypes.h>

#define CL_LSN_FORMAT "%" PRIX32 "/%" PRIX32
#define CL_LSN_ARGUMENTS(lsn) (uint32_t)((lsn) >> 32), (uint32_t)(lsn)

#define CL_LARGEST_LABEL 1024

typedef struct cl_segment_name {
    char text[24];
} cl_segment_name;

/* A segment's id is the position at which it begins: the last LSN of the one before it. */
cl_segment_name cl_segment_name_of(uint64_t id);
bool cl_segment_id_of(const char *name, uint64_t *id);

/* The record that begins a segment. It tells what came before. */
typedef struct cl_label {
    uint64_t id;
    int64_t created;
    int64_t latest_time;    /* in all earlier segments */
    uint64_t previous_size; /* of the segment before */
    uint64_t last_offset;   /* where that segment's last transaction begins; 0 if unknown */
    int64_t last_time;      /* of that transaction */
    /* Both are 0, unless this file is a packed copy that has replaced the segment. */
    uint64_t former_size;
    uint64_t packed_size;
} cl_label;

/* Points into `out`; empty when out of memory. */
cl_span cl_label_write(cl_buffer *out, const cl_label *label);
/* Opens a segment and reads its label; CHANGELOG_END if there is no such file. */
changelog_status cl_segment_open(const cl_folder *log, uint64_t id, int flags, int *fd,
                                 cl_label *label, changelog_error *error);
changelog_status cl_segment_label(const cl_folder *log, uint64_t id, cl_label *label,
                                  changelog_error *error);

typedef struct cl_segment {
    uint64_t id;
    uint64_t size;
    int64_t written;
} cl_segment;

typedef struct cl_segments {
    cl_segment *each; /* oldest first */
    size_t count;
    uint64_t bytes;
} cl_segments;

/* The durable ones, at least one. CHANGELOG_END if the last is gone, as when `state` is old. */
changelog_status cl_segments_list(const cl_folder *log, const cl_durable *state,
                                  cl_segments *segments, changelog_error *error);
/* Reads a new `state`, and the list that goes with it. */
changelog_status cl_segments_load(const cl_folder *log, cl_durable *state, cl_segments *segments,
                                  changelog_error *error);
void cl_segments_free(cl_segments *segments);
/* The index of the one in which reading goes on after a position; 0 if it is before them all. */
size_t cl_segments_find(const cl_segments *segments, uint64_t position);

/* Whether reading can go on after a position. */
changelog_status cl_check_position(const cl_folder *log, const cl_durable *state,
                                   const cl_segments *segments, uint64_t position,
                                   changelog_error *error);
changelog_status cl_fail_missing_segment(const cl_folder *log, uint64_t id, changelog_error *error);
/* The error for a last segment that is a packed copy. */
changelog_status cl_fail_stale_durable(const cl_folder *log, changelog_error *error);

#endif
