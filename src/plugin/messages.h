/*
 * The logical messages through which the extension tells the plugin about context and DDL. Any role
 * can send such a message, so the plugin trusts nothing in one.
 */
#ifndef PG_CHANGELOG_MESSAGES_H
#define PG_CHANGELOG_MESSAGES_H

#include "plugin/options.h"

#include "format/own_messages.h"

void message_write_context(const char *json);

/* What a message claims. Its names are not read: ddl_check takes those from the catalogs. */
typedef struct DdlClaim {
    const char *action;
    const char *command;
    Oid relid;
    Oid root_id; /* the table itself, unless it is or was a partition */
} DdlClaim;

/* Takes names in the database's encoding. */
void message_write_ddl(const cl_event *event);
bool message_read_ddl(const char *prefix, cl_span content, DdlClaim *claim);
/* Whether the options select the table or the partition of a DDL change. */
bool ddl_is_selected(const Options *options, const cl_event *event);

#endif
