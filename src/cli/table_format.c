/* The format for people: a heading for each transaction, and under it a line for each change. */
#include <inttypes.h>

#include "cli/color.h"
#include "common/program/escape.h"
#include "sink/print/printer.h"

#define ARROW "→"

/* On a terminal, a longer value is cut to this many bytes. */
enum { LONGEST_SHOWN = 200 };

static void start_color(printer *print, const char *color)
{
    if (print->options.color && color != NULL)
        text_add(print->out, color);
}

static void end_color(printer *print, const char *color)
{
    if (print->options.color && color != NULL)
        text_add(print->out, COLOR_OFF);
}

/* Our own words, as opposed to data. */
static void add_remark(printer *print, const char *before, const char *remark)
{
    text_add(print->out, before);
    start_color(print, COLOR_DIM);
    text_add(print->out, remark);
    end_color(print, COLOR_DIM);
}

/* Whether text could pass for NULL, a remark, a quoted value or the line's punctuation. */
static bool needs_quotes(const char *text, size_t size)
{
    if (size == 0 || text[0] == ' ' || text[0] == '(' || text[size - 1] == ' ' ||
        text[size - 1] == ',' || (size == 4 && strncasecmp(text, "null", 4) == 0))
        return true;
    return memchr(text, '\'', size) || memchr(text, '\\', size) || memmem(text, size, ", ", 2) ||
           memmem(text, size, "  ", 2) || memmem(text, size, ARROW, strlen(ARROW)) ||
           !text_is_plain(text, size);
}

static size_t shown_size(const printer *print, const char *text, size_t size)
{
    size_t shown = 0;

    if (!print->options.terminal || size <= LONGEST_SHOWN)
        return size;
    while (shown < LONGEST_SHOWN)
        shown += character_at(text + shown, size - shown).size;
    return shown;
}

static void add_text(printer *print, const char *text, size_t size, bool may_mislead)
{
    size_t shown = shown_size(print, text, size);

    if (may_mislead && (shown < size || needs_quotes(text, size)))
        escape_quoted(print->out, text, shown, '\'');
    else
        escape_controls(print->out, text, shown);
    if (shown < size)
        text_format(print->out, "… (%zu more bytes)", size - shown);
}

static void add_value(printer *print, const changelog_column *column, changelog_value value,
                      const char *color)
{
    changelog_state state = changelog_value_state(value);
    changelog_kind kind = changelog_column_kind(column);

    if (!value_is_known(value)) {
        add_remark(print, "", state == CHANGELOG_UNCHANGED ? "(unchanged)" : "(unknown)");
        return;
    }
    start_color(print, color);
    if (state == CHANGELOG_NULL) {
        text_add(print->out, "NULL");
    } else if (kind == CHANGELOG_KIND_BOOL) {
        bool truth = false;

        changelog_value_bool(value, &truth);
        text_add(print->out, truth ? "true" : "false");
    } else {
        text_set_value(&print->value, value);
        add_text(print, print->value.text, print->value.size,
                 kind == CHANGELOG_KIND_TEXT || kind == CHANGELOG_KIND_OTHER);
    }
    end_color(print, color);
}

/* An exact update shows what finds the row and what changed; any other, all that is known. */
static bool is_shown(changelog_change change, size_t index)
{
    const changelog_table *table = changelog_change_table(change);
    changelog_op op = changelog_change_op(change);
    size_t key_count;

    if (op == CHANGELOG_DELETE)
        return value_is_known(changelog_change_before(change, index));
    if (op != CHANGELOG_UPDATE || changelog_batch_old_row(change.batch) != CHANGELOG_OLD_EXACT)
        return true;
    changelog_table_key(table, &key_count);
    return key_count == 0 || table_key_has(table, index) || changelog_change_touches(change, index);
}

/* Returns false if the column may have changed from a value that is not known. */
static bool add_column(printer *print, changelog_change change, size_t index)
{
    const changelog_column *column = changelog_table_column(changelog_change_table(change), index);
    changelog_op op = changelog_change_op(change);
    changelog_value before = changelog_change_before(change, index);
    changelog_value after = changelog_change_after(change, index);
    bool updated = op == CHANGELOG_UPDATE && changelog_change_touches(change, index);

    escape_name(print->out, changelog_column_name(column));
    text_add(print->out, ": ");
    if (updated && value_is_known(before)) {
        add_value(print, column, before, COLOR_RED);
        text_add(print->out, " " ARROW " ");
        add_value(print, column, after, COLOR_GREEN);
        return true;
    }
    add_value(print, column, op == CHANGELOG_DELETE ? before : after, NULL);
    return !updated;
}

static void add_row(printer *print, changelog_change change)
{
    size_t count = changelog_table_column_count(changelog_change_table(change));
    changelog_op op = changelog_change_op(change);
    changelog_old_row old_row = changelog_batch_old_row(change.batch);
    const char *separator = "  ";
    bool old_known = true;
    bool touched = false;

    for (size_t i = 0; i < count; i++) {
        touched |= changelog_change_touches(change, i);
        if (!is_shown(change, i))
            continue;
        text_add(print->out, separator);
        separator = ", ";
        old_known &= add_column(print, change, i);
    }
    if ((op == CHANGELOG_UPDATE || op == CHANGELOG_DELETE) && old_row == CHANGELOG_OLD_NONE)
        add_remark(print, "  ", "(old row unknown)");
    else if (!old_known)
        add_remark(print, "  ", "(old values unknown)");
    else if (op == CHANGELOG_UPDATE && !touched)
        add_remark(print, "  ", "(nothing changed)");
}

static void add_table(printer *print, const char *schema, const char *name)
{
    start_color(print, COLOR_BOLD);
    escape_qualified(print->out, schema, name);
    end_color(print, COLOR_BOLD);
}

static void add_partition(printer *print, const char *words, const char *schema, const char *name)
{
    start_color(print, COLOR_DIM);
    text_format(print->out, " (%s ", words);
    escape_qualified(print->out, schema, name);
    text_add_char(print->out, ')');
    end_color(print, COLOR_DIM);
}

static void add_bytes(printer *print, const char *label, changelog_value value)
{
    const char *bytes = "";
    size_t size = 0;

    changelog_value_bytes(value, &bytes, &size);
    text_add(print->out, label);
    add_text(print, bytes, size, true);
}

static void add_words(printer *print, const char *before, const char *words)
{
    text_add(print->out, before);
    escape_controls(print->out, words, strlen(words));
}

static void add_ddl(printer *print, const changelog_batch *batch)
{
    const char *partition = changelog_batch_ddl(batch, CHANGELOG_DDL_PARTITION_TABLE);

    add_table(print, changelog_batch_ddl(batch, CHANGELOG_DDL_SCHEMA),
              changelog_batch_ddl(batch, CHANGELOG_DDL_TABLE));
    if (partition != NULL)
        add_partition(print, "partition",
                      changelog_batch_ddl(batch, CHANGELOG_DDL_PARTITION_SCHEMA), partition);
    add_words(print, "  ", changelog_batch_ddl(batch, CHANGELOG_DDL_ACTION));
    add_words(print, ", by ", changelog_batch_ddl(batch, CHANGELOG_DDL_COMMAND));
}

static void add_table_change(printer *print, changelog_change change)
{
    const changelog_table *table = changelog_change_table(change);
    bool truncate = changelog_change_op(change) == CHANGELOG_TRUNCATE;

    add_table(print, changelog_table_schema(table, CHANGELOG_REPORTED),
              changelog_table_name(table, CHANGELOG_REPORTED));
    if (table_has_leaf(table))
        add_partition(print, truncate ? "only partition" : "partition",
                      changelog_table_schema(table, CHANGELOG_LEAF),
                      changelog_table_name(table, CHANGELOG_LEAF));
    if (!truncate)
        add_row(print, change);
    else if (changelog_batch_truncate_reason(change.batch) != NULL)
        add_words(print, "  reload for a ", truncate_detail(change.batch));
    else if (truncate_detail(change.batch)[0] != '\0')
        add_words(print, "  ", truncate_detail(change.batch));
}

static const char *op_color(changelog_op op)
{
    switch (op) {
    case CHANGELOG_INSERT:
    case CHANGELOG_SNAPSHOT:
        return COLOR_GREEN;
    case CHANGELOG_UPDATE:
        return COLOR_YELLOW;
    case CHANGELOG_DELETE:
    case CHANGELOG_TRUNCATE:
        return COLOR_RED;
    default:
        return COLOR_MAGENTA;
    }
}

static changelog_status print_change(printer *print, changelog_change change,
                                     changelog_error *error)
{
    changelog_op op = changelog_change_op(change);

    text_add(print->out, "  ");
    start_color(print, op_color(op));
    text_format(print->out, "%-8s", changelog_op_name(op));
    end_color(print, op_color(op));
    text_add(print->out, "  ");
    if (op == CHANGELOG_MESSAGE) {
        add_bytes(print, "prefix: ", changelog_batch_message_prefix(change.batch));
        add_bytes(print, ", content: ", changelog_batch_message_content(change.batch));
    } else if (op == CHANGELOG_DDL) {
        add_ddl(print, change.batch);
    } else {
        add_table_change(print, change);
    }
    text_add_char(print->out, '\n');
    (void)error;
    return CHANGELOG_OK;
}

static void print_heading(printer *print, const changelog_transaction *txn)
{
    start_color(print, COLOR_CYAN);
    describe_transaction(print->out, txn);
    end_color(print, COLOR_CYAN);
    text_add_char(print->out, '\n');
}

static void print_outcome(printer *print, const changelog_transaction *txn)
{
    print_heading(print, txn);
    text_format(print->out, "  %s", outcome_name(txn));
    if (changelog_transaction_outcome(txn) == CHANGELOG_ROLLED_BACK)
        text_format(print->out, "  of the changes from seq %" PRIu64 " on",
                    changelog_transaction_kept(txn));
    text_add_char(print->out, '\n');
}

const printer_format table_format = {
    .name = "table",
    .state_size = sizeof(printer),
    .begin = print_heading,
    .change = print_change,
    .outcome = print_outcome,
};
