#include "sink/debezium/envelope.h"

#include <time.h>

#include "sink/debezium/json.h"

static int64_t current_micros(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void add_number(cl_buffer *out, const char *opening, int64_t number)
{
    text_add(out, opening);
    json_add_integer(out, number);
}

static void add_number_or_null(cl_buffer *out, const char *opening, uint64_t number)
{
    text_add(out, opening);
    if (number)
        json_add_integer(out, (int64_t)number);
    else
        text_add(out, "null");
}

static void add_text(cl_buffer *out, const char *opening, const char *text)
{
    text_add(out, opening);
    json_add_name(out, text);
}

static void add_times(cl_buffer *out, int64_t micros)
{
    add_number(out, ",\"ts_ms\":", micros / 1000);
    add_number(out, ",\"ts_us\":", micros);
    add_number(out, ",\"ts_ns\":", micros);
    text_add(out, micros ? "000" : "");
}

static void add_source(cl_buffer *out, const message_options *source, changelog_change change)
{
    const changelog_transaction *txn = changelog_batch_transaction(change.batch);
    const changelog_table *table = changelog_change_table(change);
    const char *origin = NULL;
    uint64_t origin_lsn = 0;
    int64_t micros;

    add_text(out, "\"source\":{\"version\":", changelog_version());
    add_text(out, ",\"connector\":\"postgresql\",\"name\":", source->prefix);
    add_times(out, changelog_transaction_time(txn, &micros) ? micros + CHANGELOG_EPOCH_MICROS
                                                            : current_micros());
    add_text(out, ",\"snapshot\":",
             changelog_change_op(change) == CHANGELOG_SNAPSHOT ? "true" : "false");
    add_text(out, ",\"db\":", source->database);
    add_number(out, ",\"sequence\":\"[\\\"", (int64_t)changelog_transaction_lsn(txn));
    add_number(out, "\\\",\\\"", (int64_t)changelog_change_seq(change));
    add_text(out,
             "\\\"]\",\"schema\":", table ? changelog_table_schema(table, CHANGELOG_REPORTED) : "");
    add_text(out, ",\"table\":", table ? changelog_table_name(table, CHANGELOG_REPORTED) : "");
    add_number_or_null(out, ",\"txId\":", changelog_transaction_xid(txn));
    add_number(out, ",\"lsn\":", (int64_t)changelog_transaction_lsn(txn));
    changelog_transaction_origin(txn, &origin, &origin_lsn);
    add_text(out, ",\"xmin\":null,\"origin\":", origin);
    add_number_or_null(out, ",\"origin_lsn\":", origin_lsn);
    text_add(out, "},\"transaction\":null");
}

void envelope_add_row(cl_buffer *out, row_writer *rows, changelog_change change, char op,
                      cl_buffer *rescued)
{
    changelog_old_row old_row = changelog_batch_old_row(change.batch);

    memset(rows->forms, FORM_TYPED, 2 * changelog_table_column_count(rows->table));
    text_add(out, "{\"before\":");
    if ((op == 'u' && old_row == CHANGELOG_OLD_EXACT) ||
        (op == 'd' && old_row != CHANGELOG_OLD_NONE))
        rows_add(rows, out, change, ROW_BEFORE, op == 'd' ? rescued : NULL);
    else
        text_add(out, "null");
    text_add(out, ",\"after\":");
    if (op == 'd' || op == 't')
        text_add(out, "null");
    else
        rows_add(rows, out, change, ROW_AFTER, rescued);
    text_add_char(out, ',');
    add_source(out, rows->chosen, change);
    add_text(out, ",\"op\":", (char[]){op, '\0'});
    add_times(out, current_micros());
    text_add_char(out, '}');
}

void envelope_add_message(cl_buffer *out, const message_options *source, changelog_change change)
{
    const char *content = NULL;
    size_t size = 0;

    add_number(out, "{\"op\":\"m\",\"ts_ms\":", current_micros() / 1000);
    text_add_char(out, ',');
    add_source(out, source, change);
    text_add(out, ",\"message\":{\"prefix\":");
    json_add_value(out, changelog_batch_message_prefix(change.batch));
    text_add(out, ",\"content\":");
    changelog_value_bytes(changelog_batch_message_content(change.batch), &content, &size);
    json_add_base64(out, content, size);
    text_add(out, "}}");
}
