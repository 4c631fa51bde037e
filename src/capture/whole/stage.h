/*
 * The stage of --whole-rows. It takes the frames that are meant for the log, completes the updates
 * and deletes of the listed tables from their kept rows, and writes new frames to the log.
 */
#ifndef WHOLE_STAGE_H
#define WHOLE_STAGE_H

#include "capture/state.h"
#include "capture/visibility.h"

typedef struct whole_rows whole_rows;

/* A store that is damaged, or does not fit the log, is replaced with an empty one. */
changelog_status whole_rows_open(const char *path, changelog_writer *writer,
                                 const capture_state *state, whole_rows **opened,
                                 changelog_error *error);
/* It accepts NULL. After any failure, even to open, it can only be closed. */
void whole_rows_close(whole_rows *stage);

changelog_status whole_rows_append(whole_rows *stage, cl_span frame, changelog_error *error);
/* These stand in for the writer's functions. */
changelog_status whole_rows_commit(whole_rows *stage, uint64_t position, int64_t micros,
                                   changelog_error *error);
changelog_status whole_rows_sync(whole_rows *stage, uint64_t complete, changelog_error *error);

/* Replaces a description with the one that the log would get. */
void whole_rows_mark(const whole_rows *stage, const changelog_table **shape);
/* Whether it is to keep the rows of the leaf that this describes, and has none. */
bool whole_rows_lacks(const whole_rows *stage, const changelog_table *shape);

/*
 * A reload goes on from its copy with the log's changes. So watch-columns must drop no update
 * during one, and a copy must include those that it dropped before.
 */
void whole_rows_set_reloading(whole_rows *stage, bool reloading);
bool whole_rows_spoils(const whole_rows *stage, const visibility *view);

#endif
