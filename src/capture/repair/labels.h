/*
 * Whether the text of a column's values has changed with its type. Renaming an enum's label, or
 * changing a composite type's attributes, writes no row.
 *
 * A hash of the type's parts shows that for the parts which the last look saw. A label may also be
 * added, used and renamed between two looks. So the labels in the log's values are kept too, and
 * must exist. Where they lie too deep in a value, the order of the xids has to decide.
 */
#ifndef CAPTURE_LABELS_H
#define CAPTURE_LABELS_H

#include "capture/catalog/catalog.h"
#include "format/pack.h"

/* Of one leaf's columns whose types a user has defined. Zeroed is empty. */
typedef struct typed_columns {
    struct typed_column *each;
    size_t count;
} typed_columns;

bool column_is_typed(const changelog_column *column);

/* Takes note of a value that the log holds. Returns whether it has a label that is new. */
bool labels_note(typed_columns *typed, const changelog_column *column, changelog_value value,
                 uint32_t xid);
/* The leaf has no rows any more. */
void labels_forget_values(typed_columns *typed);
/* Returns whether the log's values may be out of date, and remembers the types as they are. */
bool labels_judge(typed_columns *typed, const changelog_table *shape, const server_catalog *found);

void labels_write(cl_buffer *out, const typed_columns *typed);
void labels_read(cl_cursor *in, typed_columns *typed);
void typed_columns_free(typed_columns *typed);

#endif
