/* From the tuples of a row change to cells and a changed-column bitmap. */
#ifndef PG_CHANGELOG_ROW_H
#define PG_CHANGELOG_ROW_H

#include "plugin/table.h"

#include "format/description.h"

typedef struct Image {
    Datum values[MaxTupleAttributeNumber];
    bool nulls[MaxTupleAttributeNumber];
} Image;

/* Room for one row at a time, so that no row needs an allocation. */
typedef struct RowWorkspace {
    bool changed_only;
    Settings *pinned;
    Image old;
    Image new;
    cl_cell before[CL_MAX_COLUMNS];
    cl_cell after[CL_MAX_COLUMNS];
    uint8_t bitmap[CL_MAX_COLUMNS / 8];
} RowWorkspace;

/*
 * Returns false if the filters drop the row. A row filter may turn an update into an insert or a
 * delete. The change points into the tuples, the workspace and the current memory context.
 */
bool row_to_change(RowWorkspace *work, Table *table, TupleDesc stored, changelog_op op,
                   HeapTuple old_tuple, HeapTuple new_tuple, cl_change *change);

#endif
