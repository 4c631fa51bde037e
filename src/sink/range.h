/* The part of a stream between two points, and where a point lies in a log. */
#ifndef SINK_RANGE_H
#define SINK_RANGE_H

#include "common/point.h"
#include "common/program/options.h"
#include "common/program/units.h"

/* What comes after `since`, up to and including `until`. Zeroed is everything. */
typedef struct range {
    cl_point since;
    cl_point until;
} range;

option_handler option_point; /* cl_point */

/* Whether the points are of one kind, and `since` is the later. */
bool range_is_reversed(const range *wanted);
/*
 * Turns `latest` into the end that the log has now, and lets the reader skip what lies before the
 * range. `log` is NULL for files and pipes, where `latest` is the end of the input.
 */
changelog_status range_seek(range *wanted, const char *log, changelog_reader *reader,
                            changelog_error *error);
/* Whether a log that has been read up to `reached` is known to get nothing more in the range. */
bool range_is_complete(const range *wanted, const char *log, uint64_t reached);

/* Whether a committed change lies after the point. One without a time is after no time. */
bool point_is_passed(const cl_point *point, const changelog_transaction *txn, uint64_t seq);
/* The position from which a subscriber reads what comes after the point; the start for none. */
changelog_status point_find(const cl_point *point, const char *log, uint64_t *position,
                            changelog_error *error);

/* The point for a server, which must give all that comes after it in whole transactions. */
short_text point_start_text(const cl_point *point);

static inline bool point_is_inside_transaction(const cl_point *point)
{
    return point->kind == CL_POINT_POSITION && point->seq != CL_LAST_SEQ;
}

/* Reading must begin before a transaction that the point lies inside. */
static inline uint64_t point_start_lsn(const cl_point *point)
{
    return point->lsn - (point_is_inside_transaction(point) && point->lsn > 0);
}

#endif
