#include "server/sql_text.h"

#include <stdlib.h>

#include "common/program/escape.h"

void sql_add_quoted(cl_buffer *sql, const char *text, char quote, const char *doubled)
{
    text_add_char(sql, quote);
    for (; *text != '\0'; text++) {
        if (strchr(doubled, *text) != NULL)
            text_add_char(sql, *text);
        text_add_char(sql, *text);
    }
    text_add_char(sql, quote);
}

/* The form with E means the same whatever standard_conforming_strings is. */
void sql_add_literal(cl_buffer *sql, const char *text)
{
    text_add_char(sql, 'E');
    sql_add_quoted(sql, text, '\'', "'\\");
}

cl_buffer sql_literal(const char *text)
{
    cl_buffer sql = {0};

    sql_add_literal(&sql, text);
    return text_finish(&sql);
}

/*
 * Characters beyond ASCII are escaped only for a terminal, because an SQL_ASCII database refuses
 * their Unicode escapes.
 */
static bool must_escape(character next, bool for_terminal)
{
    return next.class != CHARACTER_PLAIN && (next.code < 0x80 || for_terminal);
}

static bool has_escapes(const char *text, size_t size, bool for_terminal)
{
    for (size_t at = 0; at < size;) {
        character next = character_at(text + at, size - at);

        if (must_escape(next, for_terminal))
            return true;
        at += next.size;
    }
    return false;
}

void sql_add_name(cl_buffer *sql, const char *name, bool for_terminal)
{
    size_t size = strlen(name);
    bool escaped = has_escapes(name, size, for_terminal);

    text_add(sql, escaped ? "U&\"" : "\"");
    for (size_t at = 0; at < size;) {
        character next = character_at(name + at, size - at);

        if (next.code == '"' || (escaped && next.code == '\\'))
            text_add_char(sql, name[at]);
        if (must_escape(next, for_terminal))
            text_format(sql, "\\%04X", (unsigned)next.code);
        else
            text_add_bytes(sql, name + at, next.size);
        at += next.size;
    }
    text_add_char(sql, '"');
}

void sql_add_text(cl_buffer *sql, cl_span string, bool raw, bool for_terminal)
{
    const char *text = (const char *)string.data;
    size_t size = string.size;

    if (raw || memchr(text, '\\', size) != NULL || has_escapes(text, size, for_terminal))
        text_add_char(sql, 'E');
    text_add_char(sql, '\'');
    for (size_t at = 0; at < size;) {
        character next = character_at(text + at, size - at);

        if (next.code == '\'' || next.code == '\\')
            text_add_char(sql, text[at]);
        /* A byte escape reaches the database unconverted, which is how raw text was stored. */
        if (raw && next.code >= 0x80) {
            next.size = 1;
            text_format(sql, "\\x%02x", (unsigned char)text[at]);
        } else if (must_escape(next, for_terminal)) {
            escape_controls(sql, text + at, next.size);
        } else {
            text_add_bytes(sql, text + at, next.size);
        }
        at += next.size;
    }
    text_add_char(sql, '\'');
}

uint64_t lsn_from_text(const char *text)
{
    char *slash = NULL;
    uint64_t high = text ? strtoul(text, &slash, 16) : 0;

    return slash != NULL && *slash == '/' ? high << 32 | strtoul(slash + 1, NULL, 16) : 0;
}
