/* The values of options, as people type them. A failure's message is a clause that says why. */
#ifndef CL_SETTINGS_H
#define CL_SETTINGS_H

#include "common/error.h"

/* Whether `text` is `word`, apart from letter case and surrounding spaces. */
bool cl_is_word(const char *text, const char *word);
/* on, off, true, false, yes, no, 1 or 0. */
changelog_status cl_bool_parse(const char *text, bool *value, changelog_error *error);
/* Bytes, or a number with B, kB, MB, GB or TB in any case, each 1024 times the last. */
changelog_status cl_size_parse(const char *text, uint64_t *bytes, changelog_error *error);

/* $TMPDIR, or /tmp. */
const char *cl_temporary_folder(void);

/* Reports that a parser refused the value of one of the library's options because of `cause`. */
changelog_status cl_fail_setting(changelog_error *error, const char *name, const char *value,
                                 const changelog_error *cause);

#endif
