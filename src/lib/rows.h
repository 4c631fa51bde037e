/* Decodes the vectors of a batch, and gives each cell its state. */
#ifndef CL_ROWS_H
#define CL_ROWS_H

#include "lib/catalog.h"

/*
 * Fills in the row images of `batch`, whose header and seqs are those of `stored` at first. Only
 * its first `kept` rows count. Afterwards it has just the rows that pass the filters, perhaps none.
 */
bool cl_rows_decode(cl_cursor *in, const cl_batch *stored, const cl_catalog_entry *entry,
                    size_t kept, cl_arena *arena, cl_arena *scratch, changelog_batch *batch);

#endif
