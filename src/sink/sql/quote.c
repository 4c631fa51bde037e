#include "sink/sql/quote.h"

#include "server/sql_text.h"

void sql_add_identifier(printer *print, const char *name)
{
    sql_add_name(print->out, name, print->options.terminal);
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
    sql_add_text(print->out, cl_buffer_span(&print->value), changelog_value_is_raw(value),
                 print->options.terminal);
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
