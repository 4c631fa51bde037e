/*
 * A schema's tables, indexes, sequences and composite types share one set of names. An index or a
 * sequence works under any name, so it gives way, and becomes changelog_index_OID or
 * changelog_sequence_OID. A sequence takes the source's name again in sequences_follow.
 */
#ifndef APPLY_NAMES_H
#define APPLY_NAMES_H

#include "sink/apply/target.h"

/* The rows of pg_depend in which the sequence `objid` belongs to a column of `refobjid`. */
#define OWNERSHIP                                                                                  \
    "classid = 'pg_class'::regclass AND refclassid = classid AND deptype IN ('a', 'i')"

/* A sequence that neither belongs to a column nor stands for one of the source's keeps the name. */
changelog_status names_vacate(target *copy, const char *schema, const char *name,
                              changelog_error *error);
/*
 * A dump has tables that the log never shows, such as those outside a publication. One that has no
 * rows gives its name to a table that is renamed, and becomes changelog_leftover_OID.
 */
changelog_status names_vacate_leftover(target *copy, const table_name *place,
                                       changelog_error *error);
/* A table's indexes and sequences move with it, and may meet others of their names in `schema`. */
changelog_status names_prepare_move(target *copy, const table_name *table, const char *schema,
                                    changelog_error *error);

#endif
