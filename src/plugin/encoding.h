/* From the database's encoding to UTF-8. */
#ifndef PG_CHANGELOG_ENCODING_H
#define PG_CHANGELOG_ENCODING_H

#include "plugin/compat.h"

#include "format/cell.h"

/* Needs a transaction. Afterwards the other functions work without one, and without the catalogs.
 */
void encoding_prepare(void);

/* A str in UTF-8, or a bin of the text as it is. It may point to `text` or to new memory. */
void text_to_cell(cl_span text, cl_cell *cell);
const char *name_to_utf8(const char *name);
/*
 * The way back, for error messages and catalog lookups. It returns `name` itself if that does not
 * convert, or need not. This one needs a transaction.
 */
const char *name_from_utf8(const char *name);

#endif
