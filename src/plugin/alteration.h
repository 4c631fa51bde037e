/* Whether a table's definition differs between two moments of one transaction. */
#ifndef PG_CHANGELOG_ALTERATION_H
#define PG_CHANGELOG_ALTERATION_H

#include "plugin/compat.h"

/*
 * The definition includes the table's schema, and the types of its columns however deep they are
 * nested. It leaves out the table's storage, statistics and privileges.
 */
bool table_was_altered(Oid relid, Snapshot before, Snapshot now);

#endif
