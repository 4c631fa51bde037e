/* Questions about two descriptions of one table. */
#ifndef CAPTURE_DESCRIPTIONS_H
#define CAPTURE_DESCRIPTIONS_H

#include "lib/objects.h"
#include "state/description.h"

static inline bool same_name(const cl_relation *a, const cl_relation *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->schema, b->schema) == 0;
}

/* Whether readers would have to know. It leaves out the storage, and what goes with that. */
bool descriptions_differ(const changelog_table *before, const changelog_table *after);
/* Without a rewrite the stored bytes stay, and only another type's output reads them otherwise. */
bool keeps_text(const changelog_column *before, const changelog_column *after);

#endif
