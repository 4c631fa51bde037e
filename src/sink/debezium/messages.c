#include "sink/debezium/messages.h"

#include "sink/debezium/json.h"
#include "sink/debezium/schemas.h"

static void add_header_bytes(header_list *headers, const char *name, cl_span value)
{
    text_add_bytes(&headers->values, (const char *)value.data, value.size);
    headers->names[headers->count] = name;
    headers->ends[headers->count++] = headers->values.size;
}

static void add_header(message_writer *writer, const char *name, const cl_buffer *value)
{
    add_header_bytes(&writer->headers, name, cl_buffer_span(value));
}

static void add_number_header(message_writer *writer, const char *name, uint64_t number)
{
    writer->header.size = 0;
    json_add_integer(&writer->header, (int64_t)number);
    add_header(writer, name, &writer->header);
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

static void begin_headers(message_writer *writer, changelog_change change)
{
    header_list *headers = &writer->headers;
    changelog_op op = changelog_change_op(change);

    headers->count = headers->values.size = writer->header.size = 0;
    text_add_lsn(&writer->header,
                 changelog_transaction_lsn(changelog_batch_transaction(change.batch)));
    add_header(writer, HEADER_LSN, &writer->header);
    add_number_header(writer, HEADER_SEQ, changelog_change_seq(change));
    add_header_bytes(headers, "changelog.op", cl_span_of(changelog_op_name(op)));
    if (partition_id(change))
        add_number_header(writer, "changelog.partition", partition_id(change));
    if (op == CHANGELOG_DDL || op == CHANGELOG_TRUNCATE)
        add_number_header(writer, "changelog.table-id", change_table_id(change));
    if (op == CHANGELOG_UPDATE) {
        bool exact = changelog_batch_old_row(change.batch) == CHANGELOG_OLD_EXACT;

        /* Connect parses headers, and the JDBC sink fails on an empty array. */
        if (list_columns(&writer->header, change, changelog_change_touches) ||
            !writer->chosen->schemas)
            add_header(writer, "changelog.changed", &writer->header);
        add_header_bytes(headers, "changelog.exact", cl_span_of(exact ? "true" : "false"));
    }
}

static changelog_status produce(message_writer *writer, sink_message next, changelog_error *error)
{
    next.headers = &writer->headers;
    return writer->send(writer->context, &next, error);
}

/* With schemas, a key or value is rendered into `payload` first. */
static cl_buffer *payload_for(message_writer *writer, cl_buffer *whole)
{
    whole->size = writer->payload.size = 0;
    return writer->chosen->schemas ? &writer->payload : whole;
}

static void set_key(message_writer *writer, row_writer *rows, cl_buffer *key,
                    changelog_change change, row_image image)
{
    rows_set_key(rows, payload_for(writer, key), change, image);
    if (writer->payload.size > 0)
        schemas_wrap_key(key, rows, &writer->payload);
}

/* Sets `key`. Sets `old_key` too if an update changed the key, and then returns true. */
static bool set_keys(message_writer *writer, row_writer *rows, changelog_change change)
{
    changelog_op op = changelog_change_op(change);
    cl_buffer *key = &writer->key, *old_key = &writer->old_key;

    key->size = old_key->size = 0;
    if (op != CHANGELOG_TRUNCATE)
        set_key(writer, rows, key, change, op == CHANGELOG_DELETE ? ROW_BEFORE : ROW_AFTER);
    if (op == CHANGELOG_UPDATE)
        set_key(writer, rows, old_key, change, ROW_BEFORE);
    return key->size > 0 && old_key->size > 0 &&
           !cl_spans_equal(cl_buffer_span(key), cl_buffer_span(old_key));
}

static changelog_status send_line(message_writer *writer, sink_message next, bool moved,
                                  changelog_error *error)
{
    const changelog_table *described = changelog_batch_ddl_table(next.change.batch);

    begin_headers(writer, next.change);
    /* Not changelog.table, by which consumers know a message that has a row. */
    if (described != NULL && writer->chosen->format == FORMAT_DEBEZIUM) {
        rows_use_table(&writer->described, described, writer->chosen);
        add_header(writer, "changelog.description", &writer->described.description);
    }
    if (moved)
        add_header(writer, "changelog.old-key", &writer->old_key);
    writer->value.size = 0;
    text_add_change(&writer->value, next.change, 0);
    next.value = &writer->value;
    return produce(writer, next, error);
}

static changelog_status send_envelope(message_writer *writer, row_writer *rows, sink_message next,
                                      char op, changelog_error *error)
{
    writer->rescued.size = 0;
    text_add_char(&writer->rescued, '[');
    envelope_add_row(payload_for(writer, &writer->value), rows, next.change, op, &writer->rescued);
    if (writer->chosen->schemas)
        schemas_wrap_row(&writer->value, rows, &writer->payload);
    text_add_char(&writer->rescued, ']');
    if (writer->rescued.size > 2)
        add_header(writer, "changelog.rescued", &writer->rescued);
    if (op != 'd' && op != 't' && list_columns(&writer->header, next.change, is_unavailable))
        add_header(writer, "changelog.unavailable", &writer->header);
    /* The JDBC sink also fails on a header whose members differ in type. */
    if (!writer->chosen->schemas)
        add_header(writer, "changelog.table", &rows->description);
    next.value = &writer->value;
    return produce(writer, next, error);
}

/* Connect's converter for headers writes no schema. */
static void add_key_header(message_writer *writer, row_writer *rows, changelog_change change,
                           row_image image)
{
    writer->header.size = 0;
    rows_set_key(rows, &writer->header, change, image);
    add_header(writer, image == ROW_AFTER ? "__debezium.newkey" : "__debezium.oldkey",
               &writer->header);
}

/* A delete and its tombstone. With `moved`, they are the first half of a change of key. */
static changelog_status send_removal(message_writer *writer, row_writer *rows, sink_message next,
                                     bool moved, changelog_error *error)
{
    next.key = moved ? &writer->old_key : &writer->key;
    for (int i = 0; i < (next.key->size > 0 ? 2 : 1); i++) {
        begin_headers(writer, next.change);
        if (moved)
            add_key_header(writer, rows, next.change, ROW_AFTER);
        if (i == 0)
            CL_TRY(send_envelope(writer, rows, next, 'd', error));
        else
            CL_TRY(produce(writer, next, error));
    }
    return CHANGELOG_OK;
}

static changelog_status send_debezium(message_writer *writer, row_writer *rows, sink_message next,
                                      bool moved, changelog_error *error)
{
    static const char letters[] = {[CHANGELOG_INSERT] = 'c',
                                   [CHANGELOG_UPDATE] = 'u',
                                   [CHANGELOG_SNAPSHOT] = 'r',
                                   [CHANGELOG_TRUNCATE] = 't'};
    changelog_op op = changelog_change_op(next.change);

    if (op == CHANGELOG_DELETE)
        return send_removal(writer, rows, next, false, error);
    if (moved)
        CL_TRY(send_removal(writer, rows, next, true, error));
    begin_headers(writer, next.change);
    if (moved)
        add_key_header(writer, rows, next.change, ROW_BEFORE);
    return send_envelope(writer, rows, next, moved ? 'c' : letters[op], error);
}

static changelog_status send_row(message_writer *writer, changelog_change change,
                                 changelog_error *error)
{
    const changelog_table *table = changelog_change_table(change);
    table_slot *slot =
        &writer->slots[changelog_table_id(table, CHANGELOG_LEAF) % CL_LENGTH(writer->slots)];
    sink_message next = {MESSAGE_OF_TABLE, change, &slot->memo, .key = &writer->key};

    if (slot->rows.table != table) {
        slot->memo = NULL;
        rows_use_table(&slot->rows, table, writer->chosen);
    }

    bool moved = set_keys(writer, &slot->rows, change);
    if (writer->chosen->format == FORMAT_JSONL)
        return send_line(writer, next, moved, error);
    return send_debezium(writer, &slot->rows, next, moved, error);
}

static changelog_status send_logical_message(message_writer *writer, changelog_change change,
                                             changelog_error *error)
{
    sink_message next = {MESSAGE_LOGICAL, change, .key = &writer->key, .value = &writer->value};
    cl_buffer *key = payload_for(writer, &writer->key);

    text_add(key, "{\"prefix\":");
    json_add_value(key, changelog_batch_message_prefix(change.batch));
    text_add_char(key, '}');
    if (writer->chosen->format == FORMAT_JSONL)
        return send_line(writer, next, false, error);
    if (writer->chosen->schemas)
        schemas_wrap_message_key(&writer->key, key);
    envelope_add_message(payload_for(writer, &writer->value), writer->chosen, change);
    if (writer->chosen->schemas)
        schemas_wrap_message(&writer->value, &writer->payload);
    begin_headers(writer, change);
    return produce(writer, next, error);
}

static changelog_status send_ddl(message_writer *writer, changelog_change change,
                                 changelog_error *error)
{
    writer->key.size = 0;
    return send_line(writer, (sink_message){MESSAGE_OF_DDL, change, .key = &writer->key}, false,
                     error);
}

changelog_status messages_send(message_writer *writer, changelog_change change,
                               changelog_error *error)
{
    const message_options *chosen = writer->chosen;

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

void messages_free(message_writer *writer)
{
    for (size_t i = 0; i < CL_LENGTH(writer->slots); i++)
        rows_free(&writer->slots[i].rows);
    rows_free(&writer->described);
    cl_buffer_free(&writer->key);
    cl_buffer_free(&writer->old_key);
    cl_buffer_free(&writer->value);
    cl_buffer_free(&writer->payload);
    cl_buffer_free(&writer->headers.values);
    cl_buffer_free(&writer->rescued);
    cl_buffer_free(&writer->header);
    *writer = (message_writer){0};
}
