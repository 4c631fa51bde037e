/* A decoded change as a row of pg_changelog_peek and pg_changelog_get. */
#ifndef PG_CHANGELOG_CHANGE_ROW_H
#define PG_CHANGELOG_CHANGE_ROW_H

#include "plugin/compat.h"

#include "changelog.h"

#include "utils/tuplestore.h"

#define CHANGE_ROW_COLUMNS 12

void change_row_store(Tuplestorestate *store, TupleDesc shape, changelog_change change);

#endif
