/* What the functions that copy tables share. */
#ifndef PG_CHANGELOG_SNAPSHOT_H
#define PG_CHANGELOG_SNAPSHOT_H

#include "plugin/encoder.h"

#include "utils/array.h"

/* An encoder without a START frame, for options given as name, value, name, value. */
Encoder *snapshot_encoder(ArrayType *options, cl_sink *sink, void *sink_context);

/* The table as the stream would send it, or NULL if the stream has no inserts of it. */
Table *snapshot_table(Encoder *encoder, Relation relation);

/* Whether the table is an ordinary heap, and so can be read by ranges of blocks. */
bool snapshot_has_blocks(Relation relation);

/* Raises an error unless the user could select all that would be sent of the table. */
void snapshot_check_access(Relation relation, const Table *table);

/*
 * Locks and opens a table. Raises a serialization failure if its definition is no longer what the
 * snapshot sees, since its rows would then be wrongly described. So it does for a table that was
 * dropped, unless that `may_be_gone`; the result is then NULL.
 */
Relation snapshot_open(Oid relid, Snapshot snapshot, bool may_be_gone);
/* Raises the same if the table has other storage now, in which the snapshot may not find its rows.
 */
void snapshot_check_storage(Relation relation, Snapshot snapshot);

#endif
