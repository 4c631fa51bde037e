/*
 * CSV with a record for each column of each change. The fields are then the same whatever tables
 * the stream holds and however they are altered, and every value has a cell of its own.
 */
#include <inttypes.h>

#include "common/program/escape.h"
#include "sink/print/printer.h"

static const char HEADER[] = "lsn,seq,xid,time,op,schema,table,partition_schema,partition_table,"
                             "detail,column,changed,before_state,before,after_state,after\n";

static size_t count_digits(const char *text, size_t size)
{
    size_t count = 0;

    while (count < size && text[count] >= '0' && text[count] <= '9')
        count++;
    return count;
}

/* Such as -12.5, -1e-3 or the money -$1,200.00, which a spreadsheet reads and does not run. */
static bool is_negative_number(const char *text, size_t size)
{
    if (size < 2 || text[0] != '-')
        return false;

    size_t at = text[1] == '$' ? 2 : 1;
    for (;;) {
        size_t digits = count_digits(text + at, size - at);

        at += digits;
        if (digits == 0 || at == size)
            return digits > 0;

        char mark = text[at++];
        if (mark != '.' && mark != ',' && mark != 'e' && mark != 'E')
            return false;
        if (mark != '.' && mark != ',' && at < size && (text[at] == '-' || text[at] == '+'))
            at++;
    }
}

/*
 * Spreadsheets may trim leading spaces. Looking past apostrophes as well keeps the guarded form of
 * =x apart from the text '=x.
 */
static bool needs_guard(const char *text, size_t size)
{
    size_t at = 0;

    while (at < size && (text[at] == ' ' || text[at] == '\''))
        at++;
    return at < size && text[at] != '\0' && strchr("=+-@\t\r\n", text[at]) != NULL &&
           !is_negative_number(text, size);
}

/* Semicolons and tabs separate the fields for spreadsheets in some locales. */
static bool needs_quotes(const char *text, size_t size)
{
    for (size_t at = 0; at < size; at++)
        if (text[at] == ',' || text[at] == '"' || text[at] == ';' || (unsigned char)text[at] < ' ')
            return true;
    return size == 0 || text[0] == ' ' || text[size - 1] == ' ';
}

/* A comma and one field. Text that is empty is quoted, unlike a field that holds nothing. */
static void add_field(const printer *print, cl_buffer *out, const char *text, size_t size,
                      bool free_text)
{
    bool quoted = needs_quotes(text, size);

    text_add(out, quoted ? ",\"" : ",");
    if (free_text && !print->options.raw && needs_guard(text, size))
        text_add_char(out, '\'');
    while (size > 0) {
        const char *quote = quoted ? memchr(text, '"', size) : NULL;
        size_t run = quote != NULL ? (size_t)(quote - text) + 1 : size;

        if (print->options.terminal)
            escape_controls(out, text, run);
        else
            text_add_bytes(out, text, run);
        if (quote != NULL)
            text_add_char(out, '"');
        text += run;
        size -= run;
    }
    if (quoted)
        text_add_char(out, '"');
}

/* A name has no state field to mark it as bytes, so one that is not UTF-8 is escaped. */
static void add_name(const printer *print, cl_buffer *out, const char *name)
{
    cl_buffer escaped = {0};

    if (name == NULL || name[0] == '\0') {
        text_add_char(out, ',');
    } else if (bytes_are_text(name, strlen(name))) {
        add_field(print, out, name, strlen(name), true);
    } else {
        escape_controls(&escaped, name, strlen(name));
        add_field(print, out, escaped.text, escaped.size, true);
        cl_buffer_free(&escaped);
    }
}

static void add_hex(printer *print, const char *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";

    text_add(print->out, ",bytes,\\x");
    for (size_t i = 0; i < size; i++) {
        text_add_char(print->out, digits[(unsigned char)bytes[i] >> 4]);
        text_add_char(print->out, digits[bytes[i] & 15]);
    }
}

/* Two fields: the state, and the value if there is one. */
static void add_value(printer *print, changelog_kind kind, changelog_value value)
{
    changelog_state state = changelog_value_state(value);
    cl_buffer *text = &print->value;

    if (state != CHANGELOG_VALUE) {
        text_add(print->out, state == CHANGELOG_NULL        ? ",null,"
                             : state == CHANGELOG_UNCHANGED ? ",unchanged,"
                                                            : ",unknown,");
        return;
    }
    text_set_value(text, value);
    if (changelog_value_is_raw(value)) {
        add_hex(print, text->text, text->size);
        return;
    }
    text_add(print->out, ",value");
    add_field(print, print->out, text->text, text->size,
              kind == CHANGELOG_KIND_TEXT || kind == CHANGELOG_KIND_OTHER);
}

/* The fields from lsn to op. */
static void add_position(cl_buffer *out, const changelog_transaction *txn, const uint64_t *seq,
                         const char *op)
{
    int64_t micros;

    if (changelog_transaction_outcome(txn) == CHANGELOG_COMMITTED)
        text_add_lsn(out, changelog_transaction_lsn(txn));
    text_add_char(out, ',');
    if (seq != NULL)
        text_format(out, "%" PRIu64, *seq);
    text_format(out, ",%" PRIu32 ",", changelog_transaction_xid(txn));
    if (changelog_transaction_time(txn, &micros))
        text_add_time(out, micros);
    text_format(out, ",%s", op);
}

/* The fields from schema to detail. */
static void add_subject(printer *print, cl_buffer *out, const changelog_batch *batch)
{
    const changelog_table *table = changelog_batch_table(batch);
    changelog_op op = changelog_batch_op(batch);

    if (table != NULL) {
        bool leaf = table_has_leaf(table);

        add_name(print, out, changelog_table_schema(table, CHANGELOG_REPORTED));
        add_name(print, out, changelog_table_name(table, CHANGELOG_REPORTED));
        add_name(print, out, leaf ? changelog_table_schema(table, CHANGELOG_LEAF) : NULL);
        add_name(print, out, leaf ? changelog_table_name(table, CHANGELOG_LEAF) : NULL);
        add_name(print, out, op == CHANGELOG_TRUNCATE ? truncate_detail(batch) : NULL);
    } else if (op == CHANGELOG_MESSAGE) {
        text_add(out, ",,,,");
        text_set_value(&print->value, changelog_batch_message_prefix(batch));
        add_name(print, out, print->value.text);
    } else {
        add_name(print, out, changelog_batch_ddl(batch, CHANGELOG_DDL_SCHEMA));
        add_name(print, out, changelog_batch_ddl(batch, CHANGELOG_DDL_TABLE));
        add_name(print, out, changelog_batch_ddl(batch, CHANGELOG_DDL_PARTITION_SCHEMA));
        add_name(print, out, changelog_batch_ddl(batch, CHANGELOG_DDL_PARTITION_TABLE));
        add_name(print, out, changelog_batch_ddl(batch, CHANGELOG_DDL_ACTION));
    }
}

static const char *changed_field(changelog_change change, size_t index)
{
    if (changelog_change_op(change) != CHANGELOG_UPDATE)
        return ",";
    if (!changelog_change_touches(change, index))
        return ",no";
    return changelog_batch_old_row(change.batch) == CHANGELOG_OLD_EXACT ? ",yes" : ",maybe";
}

/* The fields from column to after. */
static void add_column(printer *print, changelog_change change, size_t index)
{
    const changelog_column *column = changelog_table_column(changelog_change_table(change), index);
    changelog_kind kind = changelog_column_kind(column);
    changelog_op op = changelog_change_op(change);

    add_name(print, print->out, changelog_column_name(column));
    text_add(print->out, changed_field(change, index));
    if (op == CHANGELOG_UPDATE || op == CHANGELOG_DELETE)
        add_value(print, kind, changelog_change_before(change, index));
    else
        text_add(print->out, ",,");
    if (op != CHANGELOG_DELETE)
        add_value(print, kind, changelog_change_after(change, index));
    else
        text_add(print->out, ",,");
}

static void add_message_content(printer *print, const changelog_batch *batch)
{
    const char *bytes = "";
    size_t size = 0;

    changelog_value_bytes(changelog_batch_message_content(batch), &bytes, &size);
    text_add(print->out, ",,,,");
    if (bytes_are_text(bytes, size)) {
        text_add(print->out, ",value");
        add_field(print, print->out, bytes, size, true);
    } else {
        add_hex(print, bytes, size);
    }
}

static changelog_status print_change(printer *print, changelog_change change,
                                     changelog_error *error)
{
    const changelog_table *table = changelog_change_table(change);
    changelog_op op = changelog_change_op(change);
    uint64_t seq = changelog_change_seq(change);
    bool is_row = table != NULL && op != CHANGELOG_TRUNCATE;
    size_t columns = is_row ? changelog_table_column_count(table) : 0;
    cl_buffer *common = &print->scratch;

    common->size = 0;
    add_position(common, changelog_batch_transaction(change.batch), &seq, changelog_op_name(op));
    add_subject(print, common, change.batch);
    /* A change without columns still gets one record. */
    for (size_t i = 0; i < columns || i == 0; i++) {
        text_add_bytes(print->out, common->text, common->size);
        if (columns > 0)
            add_column(print, change, i);
        else if (op == CHANGELOG_MESSAGE)
            add_message_content(print, change.batch);
        else
            text_add(print->out, ",,,,,,");
        text_add_char(print->out, '\n');
    }
    (void)error;
    return CHANGELOG_OK;
}

static void print_outcome(printer *print, const changelog_transaction *txn)
{
    bool partial = changelog_transaction_outcome(txn) == CHANGELOG_ROLLED_BACK;
    uint64_t kept = changelog_transaction_kept(txn);

    add_position(print->out, txn, partial ? &kept : NULL, outcome_name(txn));
    text_add(print->out, ",,,,");
    add_name(print, print->out, changelog_transaction_gid(txn));
    text_add(print->out, ",,,,,,\n");
}

static void print_header(printer *print)
{
    text_add(print->out, HEADER);
}

const printer_format csv_format = {
    .name = "csv",
    .state_size = sizeof(printer),
    .open = print_header,
    .change = print_change,
    .outcome = print_outcome,
};
