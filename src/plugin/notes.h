/*
 * The logical messages through which the extension tells the plugin about context and DDL. Any role
 * can send such a message, so the plugin trusts nothing in one.
 */
#ifndef PG_CHANGELOG_NOTES_H
#define PG_CHANGELOG_NOTES_H

#include "plugin/options.h"

#define MAX_CONTEXT_SIZE ((size_t)1 << 20)

void note_write_context(const char *json);
bool note_is_context(const char *prefix, cl_span content);

/* What a note claims. Its names are not read, since ddl_check takes those from the catalogs. */
typedef struct DdlNote {
    const char *action;
    const char *command;
    Oid relid;
    Oid root_id; /* the table itself, unless it is or was a partition */
} DdlNote;

/* Takes names in the database's encoding. */
void note_write_ddl(const cl_event *event);
bool note_read_ddl(const char *prefix, cl_span content, DdlNote *note);
/* Whether the options select the table or the partition of a DDL change. */
bool note_is_selected(const Options *options, const cl_event *event);

#endif
