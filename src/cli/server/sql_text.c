#include "server/sql_text.h"

#include <stdlib.h>

static void add_quoted(cl_buffer *sql, const char *text, char quote, const char *doubled)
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
    add_quoted(sql, text, '\'', "'\\");
}

void sql_add_name(cl_buffer *sql, const char *name)
{
    add_quoted(sql, name, '"', "\"");
}

uint64_t lsn_from_text(const char *text)
{
    char *slash = NULL;
    uint64_t high = text ? strtoul(text, &slash, 16) : 0;

    return slash != NULL && *slash == '/' ? high << 32 | strtoul(slash + 1, NULL, 16) : 0;
}
