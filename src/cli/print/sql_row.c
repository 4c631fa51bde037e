#include "sql_row.h"

#include <inttypes.h>

#include "common/program/escape.h"
#include "sql_match.h"
#include "sql_quote.h"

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

/* A column that the change does not write is named instead, to be read from the old row. */
static void add_insert_values(printer *print, changelog_change change)
{
    const changelog_table *table = changelog_change_table(change);
    const char *separator = "";

    for (size_t i = 0; i < changelog_table_column_count(table); i++) {
        if (has_flag(table, i, CHANGELOG_COLUMN_GENERATED))
            continue;
        text_add(print->out, separator);
        separator = ", ";
        if (is_written(change, i))
            add_new_value(print, change, i);
        else
            sql_add_column(print, table, i);
    }
}

static void print_insert(printer *print, changelog_change change)
{
    if (!add_insert_head(print, changelog_change_table(change))) {
        text_add(print->out, " DEFAULT VALUES;\n");
        return;
    }
    text_add(print->out, " VALUES (");
    add_insert_values(print, change);
    text_add(print->out, ");\n");
}

static void add_delete(printer *print, changelog_change change)
{
    text_add(print->out, "DELETE FROM ");
    sql_add_only_table(print, changelog_change_table(change));
    sql_add_match(print, change);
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

/* Returns false, having printed nothing, when there is no column to set. */
static bool add_update(printer *print, changelog_change change)
{
    const changelog_table *table = changelog_change_table(change);
    bool any = false;

    for (size_t i = 0; i < changelog_table_column_count(table); i++) {
        if (!is_written(change, i) || writes_identity(change, i))
            continue;
        if (!any) {
            text_add(print->out, "UPDATE ");
            sql_add_only_table(print, table);
        }
        text_add(print->out, any ? ", " : " SET ");
        any = true;
        sql_add_column(print, table, i);
        text_add(print->out, " = ");
        add_new_value(print, change, i);
    }
    if (any)
        sql_add_match(print, change);
    return any;
}

/*
 * UPDATE cannot give a value to a column that is GENERATED ALWAYS AS IDENTITY, so a row whose
 * identity changed is deleted and inserted again. Without the exact old row only the copy knows
 * whether it did: then both statements are printed, and one of them finds the row.
 */
static void print_identity_update(printer *print, changelog_change change)
{
    if (changelog_batch_old_row(change.batch) != CHANGELOG_OLD_EXACT && add_update(print, change)) {
        add_identity_test(print, change, true);
        text_add(print->out, ";\n");
    }
    text_add(print->out, "WITH old_row AS (");
    add_delete(print, change);
    add_identity_test(print, change, false);
    text_add(print->out, " RETURNING *) ");
    add_insert_head(print, changelog_change_table(change));
    text_add(print->out, " SELECT ");
    add_insert_values(print, change);
    text_add(print->out, " FROM old_row;\n");
}

static void print_update(printer *print, changelog_change change)
{
    const changelog_table *table = changelog_change_table(change);

    for (size_t i = 0; i < changelog_table_column_count(table); i++) {
        if (writes_identity(change, i)) {
            print_identity_update(print, change);
            return;
        }
    }
    if (add_update(print, change)) {
        text_add(print->out, ";\n");
        return;
    }
    text_add(print->out, "-- an update of ");
    escape_table(print->out, table, CHANGELOG_LEAF);
    text_add(print->out, " changed nothing\n");
}

/* `column` is the one whose new value is missing, or NULL if the old row is. */
static changelog_status refuse(changelog_change change, const changelog_column *column,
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

static const changelog_column *find_unknown_column(changelog_change change)
{
    const changelog_table *table = changelog_change_table(change);

    for (size_t i = 0; i < changelog_table_column_count(table); i++)
        if (is_written(change, i) && !value_is_known(changelog_change_after(change, i)))
            return changelog_table_column(table, i);
    return NULL;
}

changelog_status sql_print_row(printer *print, changelog_change change, changelog_error *error)
{
    changelog_op op = changelog_change_op(change);
    const changelog_column *unknown = op == CHANGELOG_DELETE ? NULL : find_unknown_column(change);
    bool has_old_row = op == CHANGELOG_UPDATE || op == CHANGELOG_DELETE;

    if (unknown != NULL || (has_old_row && !sql_can_match(change)))
        return refuse(change, unknown, error);
    if (op == CHANGELOG_UPDATE) {
        print_update(print, change);
    } else if (op == CHANGELOG_DELETE) {
        add_delete(print, change);
        text_add(print->out, ";\n");
    } else {
        print_insert(print, change);
    }
    return CHANGELOG_OK;
}
