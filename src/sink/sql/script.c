/* A psql script that replays the changes on a copy: its settings, transactions and truncates. */
#include "common/program/escape.h"
#include "common/program/notice.h"
#include "server/sql_text.h"
#include "sink/sql/position.h"
#include "sink/sql/quote.h"
#include "sink/sql/row.h"
#include "state/effects.h"

static const char SAFEGUARDS[] = "\\set ON_ERROR_STOP on\n"
                                 "SET search_path = pg_catalog, pg_temp;\n";

/* The stream's text forms were made under these settings; rows are also matched by them. */
static const char SETTINGS[] = "SET DateStyle = ISO;\n"
                               "SET TimeZone = 'UTC';\n"
                               "SET IntervalStyle = postgres;\n"
                               "SET extra_float_digits = 3;\n"
                               "SET bytea_output = hex;\n"
                               "SET lc_monetary = 'C';\n"
                               "SET quote_all_identifiers = off;\n"
                               "SET array_nulls = on;\n"
                               "SET xmloption = content;\n"
                               "SET row_security = off;\n";

typedef struct sql_printer {
    printer base;
    effects rules;
    uint64_t connections; /* the start frames that `rules` has taken the options of */
    bool has_preamble;
    bool keeps_position;
    uint64_t position; /* that the script has reached, if it keeps one */
    bool in_truncate;  /* the statement is open, since more tables may join it */
    bool restart_identity;
} sql_printer;

static void print_preamble(printer *print)
{
    const char *encoding = changelog_reader_source(print->reader, "encoding");
    /* Names from such a database may be any bytes, and must pass unchecked. */
    bool bytes = encoding != NULL && strcmp(encoding, "SQL_ASCII") == 0;

    if (!((sql_printer *)print)->keeps_position)
        text_add(print->out, SAFEGUARDS);
    text_format(print->out, "SET client_encoding = '%s';\n", bytes ? "SQL_ASCII" : "UTF8");
    text_add(print->out, SETTINGS);
    if (!print->options.with_triggers)
        text_add(print->out,
                 "-- The changes include what triggers and foreign keys did. If your role may\n"
                 "-- not switch those off, see --with-triggers.\n"
                 "SET session_replication_role = replica;\n");
}

/* Constraints that held after a whole statement need not hold after each of its rows. */
static void set_constraints(printer *print, const char *mode)
{
    if (print->options.with_triggers)
        text_format(print->out, "SET CONSTRAINTS ALL %s;\n", mode);
}

static void print_resume(printer *print, const subscriber_start *start)
{
    sql_printer *sql = (sql_printer *)print;

    sql->keeps_position = true;
    text_add(print->out, SAFEGUARDS);
    sql_position_check(print->out, start);
}

static void print_reach(printer *print, uint64_t position)
{
    sql_printer *sql = (sql_printer *)print;

    if (position > sql->position)
        sql_position_reach(print->out, position);
    sql->position = position;
}

static void print_begin(printer *print, const changelog_transaction *txn)
{
    sql_printer *sql = (sql_printer *)print;

    if (!sql->has_preamble)
        print_preamble(print);
    sql->has_preamble = true;
    text_add(print->out, "\n-- ");
    describe_transaction(print->out, txn);
    text_add(print->out, "\nBEGIN;\n");
    if (sql->keeps_position) {
        print_reach(print, changelog_transaction_lsn(txn));
        text_add(print->out, "\\if :" SQL_POSITION_MOVED "\n");
    }
    set_constraints(print, "DEFERRED");
}

/* Never CASCADE: the stream names every table that was emptied, and no other may be. */
static void close_truncate(sql_printer *sql)
{
    if (!sql->in_truncate)
        return;
    sql->in_truncate = false;
    text_add(sql->base.out, sql->restart_identity ? " RESTART IDENTITY;\n" : ";\n");
    set_constraints(&sql->base, "DEFERRED");
}

/* Tables that refer to each other can be truncated only in one statement. */
static void print_truncate(sql_printer *sql, const changelog_batch *batch)
{
    unsigned flags = changelog_batch_truncate_flags(batch);
    bool restart_identity = (flags & CHANGELOG_TRUNCATE_RESTART_IDENTITY) != 0;

    if (!(flags & CHANGELOG_TRUNCATE_CONTINUES) || restart_identity != sql->restart_identity)
        close_truncate(sql);
    if (!sql->in_truncate)
        set_constraints(&sql->base, "IMMEDIATE"); /* TRUNCATE refuses while checks are pending */
    text_add(sql->base.out, sql->in_truncate ? ", " : "TRUNCATE ");
    sql_add_only_table(&sql->base, changelog_batch_table(batch));
    sql->in_truncate = true;
    sql->restart_identity = restart_identity;
}

static void add_comment_text(printer *print, const char *before, const char *text)
{
    text_add(print->out, before);
    escape_controls(print->out, text, strlen(text));
}

/*
 * TRUNCATE refuses a table that a foreign key refers to, so a reload deletes. With triggers on, a
 * delete could cascade to rows that nothing would bring back, and the refusal is better.
 */
static void print_reload(sql_printer *sql, const changelog_batch *batch)
{
    printer *print = &sql->base;

    add_comment_text(print, "-- reload for a ", changelog_batch_truncate_reason(batch));
    text_add_char(print->out, '\n');
    if (print->options.with_triggers) {
        print_truncate(sql, batch);
        return;
    }
    text_add(print->out, "DELETE FROM ");
    sql_add_only_table(print, changelog_batch_table(batch));
    text_add(print->out, ";\n");
}

static void add_comment_bytes(printer *print, const char *before, changelog_value value)
{
    const char *bytes = "";
    size_t size = 0;

    changelog_value_bytes(value, &bytes, &size);
    text_add(print->out, before);
    escape_quoted(print->out, bytes, size, '\'');
}

static void print_message(printer *print, const changelog_batch *batch)
{
    add_comment_bytes(print, "-- message ", changelog_batch_message_prefix(batch));
    add_comment_bytes(print, ": ", changelog_batch_message_content(batch));
    text_add_char(print->out, '\n');
}

static void print_ddl(printer *print, const changelog_batch *batch)
{
    const char *partition = changelog_batch_ddl(batch, CHANGELOG_DDL_PARTITION_TABLE);

    add_comment_text(print, "-- not replayed: ", changelog_batch_ddl(batch, CHANGELOG_DDL_ACTION));
    text_add_char(print->out, ' ');
    if (partition != NULL) {
        escape_qualified(print->out, changelog_batch_ddl(batch, CHANGELOG_DDL_PARTITION_SCHEMA),
                         partition);
        text_add(print->out, ", a partition of ");
    }
    escape_qualified(print->out, changelog_batch_ddl(batch, CHANGELOG_DDL_SCHEMA),
                     changelog_batch_ddl(batch, CHANGELOG_DDL_TABLE));
    add_comment_text(print, ", by ", changelog_batch_ddl(batch, CHANGELOG_DDL_COMMAND));
    text_add_char(print->out, '\n');
}

static changelog_status put_row(effects *rules, leaf_entry *part, changelog_change change,
                                changelog_error *error)
{
    return sql_print_put(rules->copy, &part->layout, change, error);
}

static changelog_status remove_row(effects *rules, leaf_entry *part, changelog_change change,
                                   changelog_error *error)
{
    (void)error;
    sql_print_delete(rules->copy, &part->layout, change);
    return CHANGELOG_OK;
}

/* The statement for a table reaches its leaves too. What DDL empties, the copy's own DDL will. */
static changelog_status empty_leaf(effects *rules, leaf_entry *part, changelog_change change,
                                   changelog_error *error)
{
    (void)error;
    if (changelog_change_op(change) != CHANGELOG_TRUNCATE ||
        changelog_change_table(change) != part->layout.shape)
        return CHANGELOG_OK;
    if (changelog_batch_truncate_reason(change.batch) == NULL)
        print_truncate(rules->copy, change.batch);
    else
        print_reload(rules->copy, change.batch);
    return CHANGELOG_OK;
}

static void add_alter_table(printer *print, const changelog_table *schema_of,
                            const changelog_table *name_of)
{
    text_add(print->out, "ALTER TABLE ");
    sql_add_identifier(print, changelog_table_schema(schema_of, CHANGELOG_LEAF));
    text_add_char(print->out, '.');
    sql_add_identifier(print, changelog_table_name(name_of, CHANGELOG_LEAF));
}

/* Somebody may have renamed the copy's table already, and given its old name to another. */
static void rename_leaf(effects *rules, leaf_entry *part, const changelog_table *before)
{
    printer *print = rules->copy;
    const changelog_table *after = part->layout.shape;
    const char *schema = changelog_table_schema(after, CHANGELOG_LEAF);
    const char *name = changelog_table_name(after, CHANGELOG_LEAF);

    close_truncate(rules->copy);
    text_add(print->out, "SELECT to_regclass(format('%I.%I', ");
    sql_add_text(print->out, cl_span_of(schema), false, print->options.terminal);
    text_add(print->out, ", ");
    sql_add_text(print->out, cl_span_of(name), false, print->options.terminal);
    text_add(print->out, ")) IS NULL AS changelog_renames \\gset\n\\if :changelog_renames\n");
    if (strcmp(name, changelog_table_name(before, CHANGELOG_LEAF)) != 0) {
        add_alter_table(print, before, before);
        text_add(print->out, " RENAME TO ");
        sql_add_identifier(print, name);
        text_add(print->out, ";\n");
    }
    if (strcmp(schema, changelog_table_schema(before, CHANGELOG_LEAF)) != 0) {
        add_alter_table(print, before, after);
        text_add(print->out, " SET SCHEMA ");
        sql_add_identifier(print, schema);
        text_add(print->out, ";\n");
    }
    text_add(print->out, "\\endif\n");
}

static changelog_status report_gap(effects *rules, leaf_entry *part, gap_cause cause,
                                   changelog_change change, changelog_error *error)
{
    const changelog_table *shape = changelog_change_table(change);
    const char *name = shape ? changelog_table_name(shape, CHANGELOG_LEAF)
                             : changelog_batch_ddl(change.batch, CHANGELOG_DDL_PARTITION_TABLE);

    (void)rules;
    if (cause == GAP_UNIDENTIFIED)
        return sql_refuse(change, NULL, error);
    notice_warning("table \"%s\" was %s; the script does not replay that, or send the rows that "
                   "the table had",
                   name, part->table == part ? "detached" : "attached");
    return CHANGELOG_OK;
}

static void open_script(printer *print)
{
    static const effect_handlers handlers = {
        .put = put_row,
        .remove = remove_row,
        .empty = empty_leaf,
        .rename = rename_leaf,
        .gap = report_gap,
    };

    ((sql_printer *)print)->rules = (effects){&handlers, print, .reader = print->reader};
}

static void close_script(printer *print)
{
    effects_free(&((sql_printer *)print)->rules);
}

static changelog_status print_change(printer *print, changelog_change change,
                                     changelog_error *error)
{
    sql_printer *sql = (sql_printer *)print;
    changelog_op op = changelog_change_op(change);
    uint64_t connections = changelog_reader_count(print->reader, CHANGELOG_COUNT_CONNECTIONS);

    if (connections != sql->connections) {
        CL_TRY(effects_watch(&sql->rules, changelog_reader_source(print->reader, "watch-columns"),
                             error));
        sql->connections = connections;
    }
    if (op != CHANGELOG_TRUNCATE || changelog_batch_truncate_reason(change.batch) != NULL)
        close_truncate(sql);
    if (op == CHANGELOG_MESSAGE)
        print_message(print, change.batch);
    if (op == CHANGELOG_DDL)
        print_ddl(print, change.batch);
    return effects_apply(&sql->rules, change, error);
}

static void print_end(printer *print, bool whole)
{
    sql_printer *sql = (sql_printer *)print;

    close_truncate(sql);
    if (sql->keeps_position)
        text_add(print->out, "\\endif\n");
    text_add(print->out, whole ? "COMMIT;\n" : "ROLLBACK;\n");
    if (!whole)
        sql->position = 0;
}

const printer_format sql_format = {
    .name = "sql",
    .state_size = sizeof(sql_printer),
    .open = open_script,
    .close = close_script,
    .begin = print_begin,
    .change = print_change,
    .end = print_end,
    .resume = print_resume,
    .reach = print_reach,
};
