/*
 * A live log is synced too often for blocks to form. So once such a segment has ended, a packed
 * copy is made, a piece at a time, and then takes its place.
 */
#ifndef CL_REPACK_H
#define CL_REPACK_H

#include "lib/log/intake.h"

#define CL_REPACK_FILE "packing.new"

typedef struct cl_repack cl_repack;

/*
 * Works for a few milliseconds on the segment `id`. `*job` is NULL at first, and again when it
 * gives anything but CHANGELOG_AGAIN. After an error the segment is as it was.
 */
changelog_status cl_repack_step(cl_repack **job, const cl_folder *log, uint64_t id,
                                changelog_error *error);
/* Gives the job up. */
void cl_repack_close(cl_repack *job);

#endif
