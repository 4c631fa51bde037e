/* Turns the tuples of a row into a change, by the rules in format/row.h. */
#ifndef PG_CHANGELOG_ROW_H
#define PG_CHANGELOG_ROW_H

#include "plugin/table.h"

typedef struct Image {
    Datum values[MaxTupleAttributeNumber];
    bool nulls[MaxTupleAttributeNumber];
} Image;

/* Room for one row at a time, so that no row needs an allocation. */
typedef struct RowWorkspace {
    Settings *pinned;
    Image old;
    Image new;
    cl_row_space cells;
} RowWorkspace;

/*
 * Returns false if the filters drop the row. A row filter may turn an update into an insert or a
 * delete. The change points into the tuples, the workspace and the current memory context.
 */
bool row_to_change(RowWorkspace *work, Table *table, TupleDesc stored, changelog_op op,
                   HeapTuple old_tuple, HeapTuple new_tuple, cl_change *change);

#endif
