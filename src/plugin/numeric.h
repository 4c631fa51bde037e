#ifndef PG_CHANGELOG_NUMERIC_H
#define PG_CHANGELOG_NUMERIC_H

#include "format/cell.h"

/* Reads a stored numeric, after its varlena header. False if it is special or too long for 64 bits.
 */
bool numeric_to_lanes(cl_span stored, cl_cell *cell);

#endif
