/* The logical messages that say something about their transaction, and are not passed on. */
#ifndef CL_OWN_MESSAGES_H
#define CL_OWN_MESSAGES_H

#include "common/memory.h"

#define CL_CONTEXT_PREFIX "pg_changelog.context"
#define CL_DDL_PREFIX "pg_changelog.ddl"
#define CL_MAX_CONTEXT_SIZE ((size_t)1 << 20)

static inline bool cl_message_is_context(const char *prefix, cl_span content)
{
    return strcmp(prefix, CL_CONTEXT_PREFIX) == 0 && content.size > 0 &&
           content.size <= CL_MAX_CONTEXT_SIZE && !memchr(content.data, 0, content.size);
}

#endif
