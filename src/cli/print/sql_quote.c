#include "sql_quote.h"

#include "common/program/escape.h"

/*
 * Characters beyond ASCII are escaped only for a terminal, because an SQL_ASCII database refuses
 * their Unicode escapes.
 */
static bool must_escape(const printer *print, character next)
{
    return next.class != CHARACTER_PLAIN && (next.code < 0x80 || print->options.terminal);
}

static bool has_escapes(const printer *print, const char *text, size_t size)
{
    for (size_t at = 0; at < size;) {
        character next = character_at(text + at, size - at);

        if (must_escape(print, next))
            return true;
        at += next.size;
    }
    return false;
}

void sql_add_identifier(printer *print, const char *name)
{
    size_t size = strlen(name);
    bool escaped = has_escapes(print, name, size);

    text_add(print->out, escaped ? "U&\"" : "\"");
    for (size_t at = 0; at < size;) {
        character next = character_at(name + at, size - at);

        if (next.code == '"' || (escaped && next.code == '\\'))
            text_add_char(print->out, name[at]);
        if (must_escape(print, next))
            text_format(print->out, "\\%04X", (unsigned)next.code);
        else
            text_add_bytes(print->out, name + at, next.size);
        at += next.size;
    }
    text_add_char(print->out, '"');
}

void sql_add_column(printer *print, const changelog_table *table, size_t index)
{
    sql_add_identifier(print, changelog_column_name(changelog_table_column(table, index)));
}

void sql_add_table(printer *print, const changelog_table *table)
{
    sql_add_identifier(print, changelog_table_schema(table, CHANGELOG_LEAF));
    text_add_char(print->out, '.');
    sql_add_identifier(print, changelog_table_name(table, CHANGELOG_LEAF));
}

void sql_add_only_table(printer *print, const changelog_table *table)
{
    if (table_has_leaf(table) || !changelog_table_is_partitioned(table))
        text_add(print->out, "ONLY ");
    sql_add_table(print, table);
}

void sql_add_string(printer *print, changelog_value value)
{
    text_set_value(&print->value, value);

    const char *text = print->value.text;
    size_t size = print->value.size;
    bool raw = changelog_value_is_raw(value);

    if (raw || memchr(text, '\\', size) != NULL || has_escapes(print, text, size))
        text_add_char(print->out, 'E');
    text_add_char(print->out, '\'');
    for (size_t at = 0; at < size;) {
        character next = character_at(text + at, size - at);

        if (next.code == '\'' || next.code == '\\')
            text_add_char(print->out, text[at]);
        /* A byte escape reaches the database unconverted, which is how raw text was stored. */
        if (raw && next.code >= 0x80) {
            next.size = 1;
            text_format(print->out, "\\x%02x", (unsigned char)text[at]);
        } else if (must_escape(print, next)) {
            escape_controls(print->out, text + at, next.size);
        } else {
            text_add_bytes(print->out, text + at, next.size);
        }
        at += next.size;
    }
    text_add_char(print->out, '\'');
}

/* Not floats: a bare -0 loses its sign, and a bare 0.1 does not equal the real 0.1. */
static bool is_bare_number(changelog_kind kind, changelog_value value)
{
    int64_t unscaled;
    int32_t scale;

    return kind == CHANGELOG_KIND_INT16 || kind == CHANGELOG_KIND_INT32 ||
           kind == CHANGELOG_KIND_INT64 || changelog_value_decimal(value, &unscaled, &scale);
}

void sql_add_value(printer *print, const changelog_column *column, changelog_value value)
{
    bool truth;

    if (changelog_value_state(value) == CHANGELOG_NULL) {
        text_add(print->out, "NULL");
    } else if (changelog_value_bool(value, &truth)) {
        text_add(print->out, truth ? "true" : "false");
    } else if (is_bare_number(changelog_column_kind(column), value)) {
        text_set_value(&print->value, value);
        text_add_bytes(print->out, print->value.text, print->value.size);
    } else {
        sql_add_string(print, value);
    }
}
