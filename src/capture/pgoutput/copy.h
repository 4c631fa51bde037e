/* Reads a table's rows with plain SQL, into the frames that the extension would have made. */
#ifndef PGOUTPUT_COPY_H
#define PGOUTPUT_COPY_H

#include "capture/frame_queue.h"
#include "capture/pgoutput/row.h"
#include "capture/source.h"

typedef struct table_copy table_copy;

/*
 * `all` must be as of the snapshot that `db` is in. `ask` is NULL if the text needs no converting.
 * The frames go to `out`. Any failure is for copy_step to tell.
 */
table_copy *copy_begin(session *db, reading *all, inquiry *ask, const stock_options *options,
                       snapshot_range range, frame_queue *out);
/* Call it while `out` is empty. It never waits for the table. CHANGELOG_END when `db` is free. */
changelog_status copy_step(table_copy *copy, changelog_error *error);
/* How many changes it has put into frames, or has counted, since the last call. */
int64_t copy_take_changes(table_copy *copy);
/* Roughly. */
int64_t copy_blocks_read(const table_copy *copy);
/* It accepts NULL. */
void copy_free(table_copy *copy);

#endif
