#include "messages.h"

#include "json.h"
#include "sink/print/printer.h"

static void add_header(rd_kafka_headers_t *headers, const char *name, const cl_buffer *value)
{
    rd_kafka_header_add(headers, name, -1, value->text, (ssize_t)value->size);
}

static void add_number_header(composer *writer, rd_kafka_headers_t *headers, const char *name,
                              uint64_t number)
{
    writer->header.size = 0;
    json_add_integer(&writer->header, (int64_t)number);
    add_header(headers, name, &writer->header);
}

static bool is_unavailable(changelog_change change, size_t column)
{
    return !value_is_known(changelog_change_after(change, column));
}

/* Sets `list` to a JSON array of the columns that pass the test, and says whether any did. */
static bool list_columns(cl_buffer *list, changelog_change change,
                         bool (*test)(changelog_change, size_t))
{
    const changelog_table *table = changelog_change_table(change);

    list->size = 0;
    text_add_char(list, '[');
    for (size_t i = 0; i < changelog_table_column_count(table); i++) {
        if (test(change, i)) {
            json_separate(list);
            json_add_name(list, table_column_name(table, i));
        }
    }
    text_add_char(list, ']');
    return list->size > 2;
}

/* The partition that a change concerns, or 0 if that is the table itself. */
static uint32_t partition_id(changelog_change change)
{
    const changelog_table *table = changelog_change_table(change);

    if (changelog_batch_ddl(change.batch, CHANGELOG_DDL_PARTITION_TABLE))
        return changelog_batch_ddl_id(change.batch, CHANGELOG_LEAF);
    if (table && table_has_leaf(table))
        return changelog_table_id(table, CHANGELOG_LEAF);
    return 0;
}

static rd_kafka_headers_t *make_headers(composer *writer, changelog_change change)
{
    rd_kafka_headers_t *headers = rd_kafka_headers_new(8);
    changelog_op op = changelog_change_op(change);

    writer->header.size = 0;
    text_add_lsn(&writer->header,
                 changelog_transaction_lsn(changelog_batch_transaction(change.batch)));
    add_header(headers, HEADER_LSN, &writer->header);
    add_number_header(writer, headers, HEADER_SEQ, changelog_change_seq(change));
    rd_kafka_header_add(headers, "changelog.op", -1, changelog_op_name(op), -1);
    if (partition_id(change))
        add_number_header(writer, headers, "changelog.partition", partition_id(change));
    if (op == CHANGELOG_DDL || op == CHANGELOG_TRUNCATE)
        add_number_header(writer, headers, "changelog.table-id", change_table_id(change));
    if (op == CHANGELOG_UPDATE) {
        bool exact = changelog_batch_old_row(change.batch) == CHANGELOG_OLD_EXACT;

        list_columns(&writer->header, change, changelog_change_touches);
        add_header(headers, "changelog.changed", &writer->header);
        rd_kafka_header_add(headers, "changelog.exact", -1, exact ? "true" : "false", -1);
    }
    return headers;
}

static changelog_status produce(composer *writer, message next, changelog_error *error)
{
    return producer_send(writer->topics->sender, next, error);
}

/* Sets `key`. Sets `old_key` too if an update changed the key, and then returns true. */
static bool set_keys(composer *writer, row_writer *rows, changelog_change change)
{
    changelog_op op = changelog_change_op(change);
    cl_buffer *key = &writer->key, *old_key = &writer->old_key;

    key->size = old_key->size = 0;
    if (op != CHANGELOG_TRUNCATE)
        rows_set_key(rows, key, change, op == CHANGELOG_DELETE ? ROW_BEFORE : ROW_AFTER);
    if (op == CHANGELOG_UPDATE)
        rows_set_key(rows, old_key, change, ROW_BEFORE);
    return key->size > 0 && old_key->size > 0 &&
           (key->size != old_key->size || memcmp(key->text, old_key->text, key->size) != 0);
}

static changelog_status send_line(composer *writer, topic *destination, changelog_change change,
                                  bool moved, changelog_error *error)
{
    rd_kafka_headers_t *headers = make_headers(writer, change);
    const changelog_table *described = changelog_batch_ddl_table(change.batch);
    const options *chosen = writer->topics->chosen;

    /* Not changelog.table, by which consumers know a message that has a row. */
    if (described != NULL && chosen->format == FORMAT_DEBEZIUM) {
        rows_use_table(&writer->described, described, chosen);
        add_header(headers, "changelog.description", &writer->described.description);
    }
    if (moved)
        add_header(headers, "changelog.old-key", &writer->old_key);
    writer->value.size = 0;
    jsonl_add_change(&writer->value, change, 0);
    return produce(writer, (message){destination, &writer->key, &writer->value, headers}, error);
}

static changelog_status send_envelope(composer *writer, table_slot *slot, changelog_change change,
                                      char op, message next, changelog_error *error)
{
    writer->value.size = writer->rescued.size = 0;
    text_add_char(&writer->rescued, '[');
    envelope_add_row(&writer->value, &writer->source, &slot->rows, change, op, &writer->rescued);
    text_add_char(&writer->rescued, ']');
    if (writer->rescued.size > 2)
        add_header(next.headers, "changelog.rescued", &writer->rescued);
    if (op != 'd' && op != 't' && list_columns(&writer->header, change, is_unavailable))
        add_header(next.headers, "changelog.unavailable", &writer->header);
    add_header(next.headers, "changelog.table", &slot->rows.description);
    next.value = &writer->value;
    return produce(writer, next, error);
}

/* A delete and its tombstone. With `moved`, they are the first half of a change of key. */
static changelog_status send_removal(composer *writer, table_slot *slot, changelog_change change,
                                     bool moved, changelog_error *error)
{
    message next = {slot->destination, moved ? &writer->old_key : &writer->key, NULL, NULL};
    int count = next.key->size > 0 ? 2 : 1;

    for (int i = 0; i < count; i++) {
        next.headers = make_headers(writer, change);
        if (moved)
            add_header(next.headers, "__debezium.newkey", &writer->key);
        if (i == 0)
            CL_TRY(send_envelope(writer, slot, change, 'd', next, error));
        else
            CL_TRY(produce(writer, next, error));
    }
    return CHANGELOG_OK;
}

static changelog_status send_debezium(composer *writer, table_slot *slot, changelog_change change,
                                      bool moved, changelog_error *error)
{
    static const char letters[] = {[CHANGELOG_INSERT] = 'c',
                                   [CHANGELOG_UPDATE] = 'u',
                                   [CHANGELOG_SNAPSHOT] = 'r',
                                   [CHANGELOG_TRUNCATE] = 't'};
    changelog_op op = changelog_change_op(change);

    if (op == CHANGELOG_DELETE)
        return send_removal(writer, slot, change, false, error);
    if (moved)
        CL_TRY(send_removal(writer, slot, change, true, error));

    message next = {slot->destination, &writer->key, NULL, make_headers(writer, change)};
    if (moved)
        add_header(next.headers, "__debezium.oldkey", &writer->old_key);
    return send_envelope(writer, slot, change, moved ? 'c' : letters[op], next, error);
}

static changelog_status send_row(composer *writer, changelog_change change, changelog_error *error)
{
    const changelog_table *table = changelog_change_table(change);
    const options *chosen = writer->topics->chosen;
    table_slot *slot =
        &writer->slots[changelog_table_id(table, CHANGELOG_LEAF) % CL_LENGTH(writer->slots)];

    if (slot->rows.table != table) {
        CL_TRY(topics_for_table(writer->topics, table, &slot->destination, error));
        rows_use_table(&slot->rows, table, chosen);
    }

    bool moved = set_keys(writer, &slot->rows, change);
    if (chosen->format == FORMAT_JSONL)
        return send_line(writer, slot->destination, change, moved, error);
    return send_debezium(writer, slot, change, moved, error);
}

static changelog_status send_logical_message(composer *writer, changelog_change change,
                                             changelog_error *error)
{
    topic *destination;

    CL_TRY(topics_for_events(writer->topics, "message", "a logical message", &destination, error));
    writer->key.size = writer->value.size = 0;
    text_add(&writer->key, "{\"prefix\":");
    json_add_value(&writer->key, changelog_batch_message_prefix(change.batch));
    text_add_char(&writer->key, '}');
    if (writer->topics->chosen->format == FORMAT_JSONL)
        return send_line(writer, destination, change, false, error);
    envelope_add_message(&writer->value, &writer->source, change);
    return produce(
        writer, (message){destination, &writer->key, &writer->value, make_headers(writer, change)},
        error);
}

static changelog_status send_ddl(composer *writer, changelog_change change, changelog_error *error)
{
    topic *destination;

    CL_TRY(topics_for_events(writer->topics, "ddl", "a DDL change", &destination, error));
    writer->key.size = 0;
    return send_line(writer, destination, change, false, error);
}

changelog_status messages_send(composer *writer, changelog_change change, changelog_error *error)
{
    const options *chosen = writer->topics->chosen;

    switch (changelog_change_op(change)) {
    case CHANGELOG_MESSAGE:
        return send_logical_message(writer, change, error);
    case CHANGELOG_DDL:
        return send_ddl(writer, change, error);
    case CHANGELOG_TRUNCATE:
        if (chosen->no_truncates)
            return CHANGELOG_OK;
        /* Debezium's consumers would take one partition's truncate for the whole table's. */
        if (chosen->format == FORMAT_DEBEZIUM && partition_id(change))
            return send_ddl(writer, change, error);
        return send_row(writer, change, error);
    default:
        return send_row(writer, change, error);
    }
}

void messages_free(composer *writer)
{
    for (size_t i = 0; i < CL_LENGTH(writer->slots); i++)
        rows_free(&writer->slots[i].rows);
    rows_free(&writer->described);
    cl_buffer_free(&writer->key);
    cl_buffer_free(&writer->old_key);
    cl_buffer_free(&writer->value);
    cl_buffer_free(&writer->rescued);
    cl_buffer_free(&writer->header);
    *writer = (composer){0};
}
