/*
 * Which of the log's transactions a snapshot of the server includes. That is no position in the
 * log: a commit enters the WAL before others can see it, and may wait long in between for a
 * standby.
 */
#ifndef CAPTURE_VISIBILITY_H
#define CAPTURE_VISIBILITY_H

#include "common/program/id_list.h"

/* A transaction of the log. Capture's own have xid 0. */
typedef struct commit_mark {
    uint64_t position;
    uint32_t xid;
} commit_mark;

/* Zeroed includes nothing. */
typedef struct visibility {
    uint64_t through;     /* it includes all up to here */
    uint64_t own_through; /* and capture's own up to here */
    uint32_t xmax;        /* and the xids before this, unless it is 0, */
    id_list running;      /* except for these */
} visibility;

/* The order of xids, which wrap around. */
static inline bool xid_precedes(uint32_t first, uint32_t second)
{
    return (int32_t)(first - second) < 0;
}

/* A standby's snapshot does not show which transactions it leaves out. */
#define SNAPSHOT_SQL "CASE WHEN NOT pg_is_in_recovery() THEN pg_current_snapshot() END"
/* Takes the xids from the text that SNAPSHOT_SQL gives. */
void visibility_set_xids(visibility *view, const char *snapshot);
bool visibility_includes(const visibility *view, commit_mark commit);
void visibility_free(visibility *view);

/* As text, and back. Parsing returns false for any other text. */
cl_buffer visibility_text(const visibility *view);
bool visibility_parse(visibility *view, const char *text);

#endif
