#ifndef CL_UTF8_H
#define CL_UTF8_H

#include "common/memory.h"

/* The length of the run of ASCII that `text` begins with. */
size_t cl_ascii_length(cl_span text);
/* The size of the character that the non-empty `text` begins with, or 0 if it is not UTF-8. */
size_t cl_utf8_character(cl_span text);
bool cl_is_utf8(cl_span text);

#endif
