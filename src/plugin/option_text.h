/*
 * The encoding of options. The server converts them to the database's, unless the client claims to
 * use that already. pg_recvlogical and psql make this claim by default, and then pass on whatever
 * the terminal sent, which is usually UTF-8. Some text is valid in both, as is much of EUC_CN.
 */
#ifndef PG_CHANGELOG_OPTION_TEXT_H
#define PG_CHANGELOG_OPTION_TEXT_H

#include "plugin/compat.h"

#include "common/selection.h"

/* The likelier reading, in UTF-8. */
const char *option_to_utf8(const char *value);

/* As cl_list_parse. A name with two readings matches under both, so that no exclusion is missed. */
changelog_status option_parse_list(const char *value, cl_list_form form, cl_arena *arena,
                                   const cl_entry **list, changelog_error *error);

#endif
