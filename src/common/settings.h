/* The values of options, as people type them. */
#ifndef CL_SETTINGS_H
#define CL_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

/* Whether `text` is `word`, apart from letter case and surrounding spaces. */
bool cl_is_word(const char *text, const char *word);
/* on, off, true, false, yes, no, 1 or 0. */
bool cl_parse_bool(const char *text, bool *value);
/* Bytes, or a number with B, kB, MB, GB or TB in any case, each 1024 times the last. */
bool cl_parse_size(const char *text, uint64_t *bytes);

#endif
