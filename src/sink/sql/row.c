#include "sink/sql/row.h"

#include <inttypes.h>

#include "common/program/escape.h"
#include "server/sql_text.h"
#include "sink/sql/match.h"
#include "sink/sql/quote.h"

static bool has_flag(const changelog_table *table, size_t index, unsigned flag)
{
    return (changelog_column_flags(changelog_table_column(table, index)) & flag) != 0;
}

/* Whether the change gives the column a value. The copy computes generated columns itself. */
static bool is_written(changelog_change change, size_t index)
{
    return changelog_change_touches(change, index) &&
           !has_flag(changelog_change_table(change), index, CHANGELOG_COLUMN_GENERATED) &&
           changelog_value_state(changelog_change_after(change, index)) != CHANGELOG_UNCHANGED;
}

static bool writes_identity(changelog_change change, size_t index)
{
    return has_flag(changelog_change_table(change), index, CHANGELOG_COLUMN_IDENTITY_ALWAYS) &&
           is_written(change, index);
}

static void add_new_value(printer *print, changelog_change change, size_t index)
{
    sql_add_value(print, changelog_table_column(changelog_change_table(change), index),
                  changelog_change_after(change, index));
}

/* Everything before the values. Returns false if there is no column to give one to. */
static bool add_insert_head(printer *print, const changelog_table *table)
{
    bool any = false;
    bool overriding = false;

    text_add(print->out, "INSERT INTO ");
    sql_add_table(print, table);
    for (size_t i = 0; i < changelog_table_column_count(table); i++) {
        if (has_flag(table, i, CHANGELOG_COLUMN_GENERATED))
            continue;
        text_add(print->out, any ? ", " : " (");
        sql_add_column(print, table, i);
        any = true;
        overriding |= has_flag(table, i, CHANGELOG_COLUMN_IDENTITY_ALWAYS);
    }
    if (any)
        text_add(print->out, overriding ? ") OVERRIDING SYSTEM VALUE" : ")");
    return any;
}

/* With `from_old_row`, a column that the change does not write is named instead. */
static void add_insert_values(printer *print, changelog_change change, bool from_old_row)
{
    const changelog_table *table = changelog_change_table(change);
    const char *separator = "";

    for (size_t i = 0; i < changelog_table_column_count(table); i++) {
        if (has_flag(table, i, CHANGELOG_COLUMN_GENERATED))
            continue;
        text_add(print->out, separator);
        separator = ", ";
        if (!from_old_row || is_written(change, i))
            add_new_value(print, change, i);
        else
            sql_add_column(print, table, i);
    }
}

static void add_insert(printer *print, changelog_change change)
{
    if (!add_insert_head(print, changelog_change_table(change))) {
        text_add(print->out, " DEFAULT VALUES");
        return;
    }
    text_add(print->out, " VALUES (");
    add_insert_values(print, change, false);
    text_add_char(print->out, ')');
}

static void add_delete(printer *print, const layout *columns, changelog_change change)
{
    text_add(print->out, "DELETE FROM ");
    sql_add_only_table(print, changelog_change_table(change));
    sql_add_match(print, columns, change);
}

/* Narrows a match to a row that has, or lacks, the new values of its identity columns. */
static void add_identity_test(printer *print, changelog_change change, bool same)
{
    const changelog_table *table = changelog_change_table(change);
    const char *separator = same ? " AND (" : " AND NOT (";

    for (size_t i = 0; i < changelog_table_column_count(table); i++) {
        if (!writes_identity(change, i))
            continue;
        text_add(print->out, separator);
        separator = " AND ";
        sql_add_column(print, table, i);
        text_add(print->out, " = ");
        add_new_value(print, change, i);
    }
    text_add_char(print->out, ')');
}

static bool is_settable(changelog_change change, size_t index)
{
    return is_written(change, index) && !writes_identity(change, index);
}

static bool has_settable_column(changelog_change change)
{
    for (size_t i = 0; i < changelog_table_column_count(changelog_change_table(change)); i++)
        if (is_settable(change, i))
            return true;
    return false;
}

static void add_update(printer *print, const layout *columns, changelog_change change)
{
    const char *separator = " SET ";

    text_add(print->out, "UPDATE ");
    sql_add_only_table(print, columns->shape);
    for (size_t i = 0; i < columns->width; i++) {
        if (!is_settable(change, i))
            continue;
        text_add(print->out, separator);
        separator = ", ";
        sql_add_column(print, columns->shape, i);
        text_add(print->out, " = ");
        add_new_value(print, change, i);
    }
    sql_add_match(print, columns, change);
}

/*
 * UPDATE cannot give a value to a column that is GENERATED ALWAYS AS IDENTITY, so a row whose
 * identity changed is deleted and inserted again. Without the exact old row only the copy knows
 * whether it did: then both statements are printed, and one of them finds the row.
 */
static void print_identity_update(printer *print, const layout *columns, changelog_change change)
{
    if (changelog_batch_old_row(change.batch) != CHANGELOG_OLD_EXACT &&
        has_settable_column(change)) {
        add_update(print, columns, change);
        add_identity_test(print, change, true);
        text_add(print->out, ";\n");
    }
    text_add(print->out, "WITH old_row AS (");
    add_delete(print, columns, change);
    add_identity_test(print, change, false);
    text_add(print->out, " RETURNING *) ");
    add_insert_head(print, changelog_change_table(change));
    text_add(print->out, " SELECT ");
    add_insert_values(print, change, true);
    text_add(print->out, " FROM old_row;\n");
}

/* Of the columns that an INSERT would give, the first whose new value the stream lacks. */
static const changelog_column *find_lacking_column(changelog_change change, bool only_written)
{
    const changelog_table *table = changelog_change_table(change);

    for (size_t i = 0; i < changelog_table_column_count(table); i++) {
        bool is_needed =
            only_written ? is_written(change, i) : !has_flag(table, i, CHANGELOG_COLUMN_GENERATED);

        if (is_needed && !value_is_known(changelog_change_after(change, i)))
            return changelog_table_column(table, i);
    }
    return NULL;
}

/* A warning from psql. Within its quotes, only a quote and a backslash are special. */
static void add_gap_warning(printer *print, changelog_change change, const changelog_column *column)
{
    cl_buffer *text = &print->scratch;

    text->size = 0;
    text_add(text, "warning: the copy lacks an updated row of ");
    escape_table(text, changelog_change_table(change), CHANGELOG_LEAF);
    text_add(text, ", and the stream does not give its column ");
    escape_name(text, changelog_column_name(column));
    text_add(print->out, "\\warn ");
    sql_add_quoted(print->out, text_string(text), '\'', "'\\");
}

/* Adds the new row, unless the psql variable says that the copy had the old one. */
static void print_fallback(printer *print, changelog_change change, const char *variable)
{
    const changelog_column *lacking = find_lacking_column(change, false);

    text_format(print->out, "\\if :%s \\else \\\\ ", variable);
    if (lacking != NULL) {
        add_gap_warning(print, change, lacking);
    } else {
        add_insert(print, change);
        text_add_char(print->out, ';');
    }
    text_add(print->out, " \\endif\n");
}

static void print_update(printer *print, const layout *columns, changelog_change change)
{
    bool has_identity = false;

    for (size_t i = 0; i < columns->width; i++)
        has_identity |= writes_identity(change, i);
    if (!has_identity && has_settable_column(change)) {
        add_update(print, columns, change);
        text_add(print->out, ";\n");
        print_fallback(print, change, "ROW_COUNT");
        return;
    }
    text_add(print->out, "SELECT EXISTS (SELECT FROM ");
    sql_add_only_table(print, columns->shape);
    sql_add_match(print, columns, change);
    text_add(print->out, ") AS changelog_found \\gset\n");
    if (has_identity) {
        print_identity_update(print, columns, change);
    } else {
        text_add(print->out, "-- an update of ");
        escape_table(print->out, columns->shape, CHANGELOG_LEAF);
        text_add(print->out, " changed nothing\n");
    }
    print_fallback(print, change, "changelog_found");
}

changelog_status sql_refuse(changelog_change change, const changelog_column *column,
                            changelog_error *error)
{
    CL_AUTO(cl_buffer) table = {0};
    CL_AUTO(cl_buffer) place = {0};

    escape_table(&table, changelog_change_table(change), CHANGELOG_LEAF);
    text_format(&place, "the %s on %s at ", changelog_op_name(changelog_change_op(change)),
                text_string(&table));
    text_add_lsn(&place, changelog_transaction_lsn(changelog_batch_transaction(change.batch)));
    text_format(&place, ":%" PRIu64, changelog_change_seq(change));
    if (column == NULL)
        cl_refuse(error,
                  "cannot replay %s: its old row is unknown, because the table had no replica "
                  "identity",
                  text_string(&place));
    else
        cl_refuse(error, "cannot replay %s: the value of column \"%s\" is unknown",
                  text_string(&place), changelog_column_name(column));
    return cl_hint(
        error,
        "Leave the table out with --exclude-tables. For later changes, run ALTER TABLE %s "
        "REPLICA IDENTITY FULL on the source.",
        text_string(&table));
}

changelog_status sql_print_put(printer *print, const layout *columns, changelog_change change,
                               changelog_error *error)
{
    const changelog_column *lacking = find_lacking_column(change, true);

    if (lacking != NULL)
        return sql_refuse(change, lacking, error);
    if (changelog_change_op(change) == CHANGELOG_UPDATE) {
        print_update(print, columns, change);
    } else {
        add_insert(print, change);
        text_add(print->out, ";\n");
    }
    return CHANGELOG_OK;
}

void sql_print_delete(printer *print, const layout *columns, changelog_change change)
{
    add_delete(print, columns, change);
    text_add(print->out, ";\n");
}
