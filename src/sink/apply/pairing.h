/*
 * A sequence of the source, and the target's that stands for it. changelog.sequences records each
 * pair, since the source may rename a sequence or give it to another column.
 */
#ifndef APPLY_PAIRING_H
#define APPLY_PAIRING_H

#include "sink/apply/target.h"

typedef struct pairing {
    target *copy;
    const definition *sequence;
    const definition *column; /* that it belongs to, if the target has that */
    copied_table *owner;      /* the column's table */
    cl_buffer table_literal, column_literal;
    table_name held;
    cl_buffer name; /* `held`, in SQL */
    bool is_recorded;
    bool must_wait; /* for a table that the log has yet to move or drop */
} pairing;

/* `owner` is the table that the sequence belongs to in the source, or NULL. */
pairing pairing_of(target *copy, const definition *sequence, copied_table *owner);
void pairing_free(pairing *pair);

/* Sets `held`, if the target has such a sequence. */
changelog_status pairing_find(pairing *pair, changelog_error *error);
/* Gives that the source's name and column, or creates it, unless it then says `must_wait`. */
changelog_status pairing_follow(pairing *pair, changelog_error *error);
/* Forgets the sequences that the target has dropped, and the ids of a former source. */
changelog_status pairings_tidy(target *copy, changelog_error *error);

#endif
