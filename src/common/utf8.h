#ifndef CL_UTF8_H
#define CL_UTF8_H

#include "common/memory.h"

/* The length of the run of ASCII that `text` begins with. */
size_t cl_ascii_length(cl_span text);
/* The size of the character that the non-empty `text` begins with, or 0 if it is not UTF-8. */
size_t cl_utf8_character(cl_span text);
bool cl_is_utf8(cl_span text);

/* Whether a character's first byte comes somewhere before this one. */
static inline bool cl_utf8_continues(uint8_t byte)
{
    return (byte & 0xC0) == 0x80;
}

/* The code point of exactly one valid character. */
static inline uint32_t cl_utf8_code(cl_span bytes)
{
    uint32_t code = bytes.data[0] & (bytes.size == 1 ? 0x7FU : 0x7FU >> bytes.size);

    for (size_t i = 1; i < bytes.size; i++)
        code = code << 6 | (bytes.data[i] & 0x3F);
    return code;
}

#endif
