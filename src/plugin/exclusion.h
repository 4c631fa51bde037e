/* The option exclude-columns. Whenever a mistake in it could leak a column, it raises an error. */
#ifndef PG_CHANGELOG_EXCLUSION_H
#define PG_CHANGELOG_EXCLUSION_H

#include "plugin/compat.h"

#include "format/description.h"

/* For each entry, the list of OIDs that its table name stands for now. */
List *exclusions_resolve(const cl_entry *exclusions);

/* Sets `excluded` for each column. `present` is from exclusions_resolve, when decoding began. */
void exclusions_mark(const cl_entry *exclusions, List *present, const cl_description *description,
                     const char *const *names, bool *excluded);

#endif
