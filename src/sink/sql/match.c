#include "sink/sql/match.h"

#include "sink/sql/quote.h"
#include "state/definitions.h"

/* PostgreSQL's own types have lower OIDs. */
/*
 * For a column of an index, whether `=` with a constant is sure to work. An extension's operators
 * are not on our search path, and regclass and its like would read the constant as an OID.
 */
static bool key_has_equals(const changelog_column *column)
{
    return changelog_column_kind(column) != CHANGELOG_KIND_OTHER ||
           (changelog_column_type_oid(column, CHANGELOG_TYPE_BASE) < FIRST_USER_OID &&
            strncmp(changelog_column_type_name(column, CHANGELOG_TYPE_BASE), "reg", 3) != 0);
}

/* `=` confuses 1.0 with 1.00, 0 with -0, a month with 30 days, and under some collations a with A.
 */
static bool equals_is_exact(const changelog_column *column, changelog_value value)
{
    double number;

    switch (changelog_column_kind(column)) {
    case CHANGELOG_KIND_OTHER:
    case CHANGELOG_KIND_TEXT:
    case CHANGELOG_KIND_NUMERIC:
    case CHANGELOG_KIND_INTERVAL:
        return false;
    default:
        return !changelog_value_double(value, &number) || number != 0;
    }
}

static void add_equals(printer *print, const changelog_column *column, changelog_value value)
{
    sql_add_identifier(print, changelog_column_name(column));
    text_add(print->out, " = ");
    sql_add_value(print, column, value);
}

/* IS NULL would also hold for a composite whose fields are all NULL. */
static void add_null_test(printer *print, const changelog_column *column, bool null)
{
    bool maybe_composite = changelog_column_kind(column) == CHANGELOG_KIND_OTHER;

    text_add(print->out, maybe_composite ? "num_nulls(" : "");
    sql_add_identifier(print, changelog_column_name(column));
    if (maybe_composite)
        text_add(print->out, null ? ") = 1" : ") = 0");
    else
        text_add(print->out, null ? " IS NULL" : " IS NOT NULL");
}

/* concat gives the text form of any type, which a cast to text does not; but NULL gives ''. */
static void add_same_text(printer *print, const changelog_column *column, changelog_value value)
{
    text_add(print->out, "concat(");
    sql_add_identifier(print, changelog_column_name(column));
    text_add(print->out, ") COLLATE \"C\" = ");
    sql_add_string(print, value);
    if (changelog_value_text(value, (char[1]){0}, 1) == 0) {
        text_add(print->out, " AND ");
        add_null_test(print, column, false);
    }
}

static void add_key_match(printer *print, changelog_change change, const size_t *key, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const changelog_column *column =
            changelog_table_column(changelog_change_table(change), key[i]);
        changelog_value value = changelog_change_before(change, key[i]);

        text_add(print->out, i == 0 ? " WHERE " : " AND ");
        if (key_has_equals(column))
            add_equals(print, column, value);
        else
            add_same_text(print, column, value);
    }
}

static void add_identical(printer *print, changelog_change change, size_t index)
{
    const changelog_table *table = changelog_change_table(change);
    const changelog_column *column = changelog_table_column(table, index);
    changelog_value value = changelog_change_before(change, index);
    size_t count;
    const size_t *primary_key = changelog_table_primary_key(table, &count);

    if (changelog_value_state(value) == CHANGELOG_NULL) {
        add_null_test(print, column, true);
    } else if (equals_is_exact(column, value)) {
        add_equals(print, column, value);
    } else {
        /* A deferrable primary key identifies no row, but its index still saves a scan. */
        if (columns_include(primary_key, count, index) && key_has_equals(column)) {
            add_equals(print, column, value);
            text_add(print->out, " AND ");
        }
        add_same_text(print, column, value);
    }
}

/* Identical rows are interchangeable, so any one of them will do. */
static void add_row_match(printer *print, const layout *columns, changelog_change change)
{
    const char *separator = " WHERE ";

    text_add(print->out, " WHERE ctid = (SELECT ctid FROM ONLY ");
    sql_add_table(print, columns->shape);
    for (size_t i = 0; i < columns->width; i++) {
        if (!columns->roles[i].identifies)
            continue;
        text_add(print->out, separator);
        separator = " AND ";
        add_identical(print, change, i);
    }
    text_add(print->out, " LIMIT 1)");
}

void sql_add_match(printer *print, const layout *columns, changelog_change change)
{
    size_t count;
    const size_t *key = changelog_table_key(columns->shape, &count);

    if (count > 0)
        add_key_match(print, change, key, count);
    else
        add_row_match(print, columns, change);
}
