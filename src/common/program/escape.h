/* Keeps text from a database from acting on the terminal that shows it. */
#ifndef PROGRAM_ESCAPE_H
#define PROGRAM_ESCAPE_H

#include "common/program/text.h"

typedef enum character_class {
    CHARACTER_PLAIN,
    CHARACTER_CONTROL, /* moves the cursor, starts an escape sequence, or reorders the line */
    CHARACTER_INVALID  /* one byte that is not UTF-8 */
} character_class;

typedef struct character {
    character_class class;
    uint32_t code; /* the code point, or the invalid byte */
    size_t size;
} character;

/* The first character of a text that is not empty. */
character character_at(const char *text, size_t size);

/* Whether every character is CHARACTER_PLAIN. */
bool text_is_plain(const char *text, size_t size);
/* Whether the bytes are UTF-8 without a NUL, as PostgreSQL's text is. */
bool bytes_are_text(const char *bytes, size_t size);

/* Appends text, writing what is not plain as \n, \t, \r, \xHH or \uHHHH. */
void escape_controls(cl_buffer *out, const char *text, size_t size);
/* The same between quotes, with a backslash before each quote and backslash. */
void escape_quoted(cl_buffer *out, const char *text, size_t size, char quote);
/* A name for people to read: bare if it is a lower-case word, otherwise in double quotes. */
void escape_name(cl_buffer *out, const char *name);
void escape_qualified(cl_buffer *out, const char *schema, const char *name);
void escape_table(cl_buffer *out, const changelog_table *table, changelog_relation which);
/*
 * JSON allows DEL, the C1 controls and direction overrides in strings, and a terminal obeys them.
 * This escapes them in the one line of JSON that `out` holds from `start` on.
 */
void escape_json_since(cl_buffer *out, size_t start);

#endif
