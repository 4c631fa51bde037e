/* Changes as JSON Lines; see formats/jsonl.md. */
#include "lib/render/json.h"

#include "common/utf8.h"

static void put_name(cl_text *out, const changelog_column *column, bool first)
{
    if (!first)
        cl_put_char(out, ',');
    cl_put_bytes(out, column->json_name.data, column->json_name.size);
}

static void put_row(cl_text *out, changelog_change change, bool after, unsigned flags)
{
    const changelog_table *table = change.batch->table;
    const changelog_vector *image = after ? change.batch->after : change.batch->before;
    bool first = true;

    cl_put_char(out, '{');
    for (size_t i = 0; table && image && i < table->description.column_count; i++) {
        if (image[i].cells.tags[change.row] == CL_ABSENT)
            continue;
        put_name(out, &table->columns[i], first);
        cl_put_char(out, ':');
        cl_put_json_value(out, (changelog_value){&image[i], change.row}, flags);
        first = false;
    }
    cl_put_char(out, '}');
}

static void put_changed(cl_text *out, changelog_change change)
{
    const changelog_table *table = change.batch->table;
    bool first = true;

    cl_put(out, ",\"changed\":[");
    for (size_t i = 0; i < table->description.column_count; i++) {
        if (cl_batch_bit(change.batch, change.row, i)) {
            put_name(out, &table->columns[i], first);
            first = false;
        }
    }
    cl_put_char(out, ']');
}

/* `opening` is everything up to the value, such as `,"name":`. */
static void put_field(cl_text *out, const char *opening, const char *text)
{
    cl_put(out, opening);
    if (text)
        cl_put_json_string(out, cl_span_of(text));
    else
        cl_put(out, "null");
}

static void put_flag(cl_text *out, const char *opening, bool value)
{
    cl_put(out, opening);
    cl_put(out, value ? "true" : "false");
}

static void put_lsn(cl_text *out, const char *opening, uint64_t lsn)
{
    cl_put(out, opening);
    cl_put_char(out, '"');
    cl_put_lsn(out, lsn);
    cl_put_char(out, '"');
}

static void put_table(cl_text *out, const cl_relation *table)
{
    put_field(out, ",\"schema\":", table->schema);
    put_field(out, ",\"table\":", table->name);
    cl_put(out, ",\"table_id\":");
    cl_put_digits(out, table->id, 1);
}

static void put_related(cl_text *out, const char *opening, const cl_relation *relation)
{
    cl_put(out, opening);
    put_field(out, "{\"schema\":", relation->schema);
    put_field(out, ",\"table\":", relation->name);
    cl_put_char(out, '}');
}

static void put_key(cl_text *out, const changelog_table *table)
{
    const cl_key *key = &table->description.key;

    cl_put(out, ",\"key\":[");
    for (size_t i = 0; i < key->count; i++)
        put_name(out, &table->columns[key->columns[i]], i == 0);
    cl_put_char(out, ']');
}

static void put_table_fields(cl_text *out, const void *subject)
{
    const changelog_table *table = subject;
    const cl_relation *relations = table->description.relations;

    put_table(out, &relations[CHANGELOG_REPORTED]);
    if (relations[CHANGELOG_LEAF].id != relations[CHANGELOG_REPORTED].id)
        put_related(out, ",\"partition\":", &relations[CHANGELOG_LEAF]);
    if (relations[CHANGELOG_ROOT].id != relations[CHANGELOG_REPORTED].id)
        put_related(out, ",\"root\":", &relations[CHANGELOG_ROOT]);
    put_key(out, table);
}

bool cl_json_prepare_table(changelog_table *table)
{
    for (size_t i = 0; i < table->description.column_count; i++)
        table->columns[i].json_name =
            cl_render(&table->arena, cl_put_json_name, table->columns[i].described->name);
    if (!table->arena.failed)
        table->json_fields = cl_render(&table->arena, put_table_fields, table);
    return !table->arena.failed;
}

static void put_position(cl_text *out, changelog_change change)
{
    const cl_head *head = &change.batch->transaction->head;

    cl_put(out, "{\"op\":\"");
    cl_put(out, changelog_op_name(change.batch->header.op));
    if (head->lsn)
        put_lsn(out, "\",\"lsn\":", head->lsn);
    else
        cl_put(out, "\",\"lsn\":null");
    cl_put(out, ",\"seq\":");
    cl_put_digits(out, change.batch->seqs[change.row], 1);
    cl_put(out, ",\"xid\":");
    cl_put_digits(out, head->xid, 1);
    cl_put(out, ",\"time\":");
    if (head->has_time)
        cl_put_json_timestamp(out, head->time, true);
    else
        cl_put(out, "null");
}

static void put_transaction_extras(cl_text *out, const cl_head *head)
{
    if (head->has_origin) {
        put_field(out, ",\"origin\":", head->origin);
        put_lsn(out, ",\"origin_lsn\":", head->origin_lsn);
    }
    if (head->gid)
        put_field(out, ",\"gid\":", head->gid);
    if (head->context) {
        cl_put(out, ",\"context\":");
        cl_put(out, head->context);
    }
}

static void put_message(cl_text *out, const changelog_batch *batch)
{
    cl_span content = cl_cell_span(&batch->event.content);

    put_flag(out, ",\"transactional\":", batch->transaction->head.xid != 0);
    cl_put(out, ",\"prefix\":");
    cl_put_json_value(out, changelog_batch_message_prefix(batch), 0);
    cl_put(out, ",\"content\":");
    /* Valid as it is, \u0000 would keep a line out of PostgreSQL's own JSON types. */
    if (cl_is_utf8(content) && !memchr(content.data, 0, content.size))
        cl_put_json_string(out, content);
    else
        cl_put_json_base64(out, content);
}

static void put_columns(cl_text *out, const changelog_table *table, unsigned flags)
{
    cl_put(out, ",\"columns\":[");
    for (size_t i = 0; i < table->description.column_count; i++) {
        const changelog_column *column = &table->columns[i];
        changelog_value fill = changelog_column_fill(column);

        cl_put(out, i == 0 ? "{\"id\":" : ",{\"id\":");
        cl_put_digits(out, (uint32_t)column->described->id, 1);
        put_field(out, ",\"name\":", column->described->name);
        put_field(out, ",\"type\":", column->described->types[CHANGELOG_TYPE_DECLARED].name);
        if (changelog_value_state(fill) == CHANGELOG_VALUE) {
            cl_put(out, ",\"fill\":");
            cl_put_json_value(out, fill, flags);
        }
        cl_put_char(out, '}');
    }
    cl_put_char(out, ']');
}

static void put_event(cl_text *out, const changelog_batch *batch, unsigned flags)
{
    const cl_event *event = &batch->event;

    if (batch->header.op == CHANGELOG_MESSAGE) {
        put_message(out, batch);
    } else if (batch->header.op == CHANGELOG_DDL) {
        put_table(out, &event->table);
        if (event->partition.name)
            put_related(out, ",\"partition\":", &event->partition);
        put_field(out, ",\"action\":", event->action);
        put_field(out, ",\"command\":", event->command);
        if (batch->ddl_table) {
            put_key(out, batch->ddl_table);
            put_columns(out, batch->ddl_table, flags);
        }
    } else if (event->reason) {
        put_field(out, ",\"reason\":", event->reason);
    } else {
        put_flag(out, ",\"cascade\":", event->flags & CHANGELOG_TRUNCATE_CASCADE);
        put_flag(out, ",\"restart_identity\":", event->flags & CHANGELOG_TRUNCATE_RESTART_IDENTITY);
    }
}

static void put_rows(cl_text *out, changelog_change change, unsigned flags)
{
    const cl_batch_header *header = &change.batch->header;

    if (header->op == CHANGELOG_UPDATE || header->op == CHANGELOG_DELETE)
        put_flag(out, ",\"exact\":", header->old_row == CHANGELOG_OLD_EXACT);
    if (header->op == CHANGELOG_UPDATE)
        put_changed(out, change);
    if (header->old_row != CHANGELOG_OLD_NONE) {
        cl_put(out, ",\"before\":");
        put_row(out, change, false, flags);
    }
    if (header->op != CHANGELOG_DELETE) {
        cl_put(out, ",\"after\":");
        put_row(out, change, true, flags);
    }
}

size_t changelog_change_json(changelog_change change, unsigned flags, char *text, size_t capacity)
{
    const changelog_batch *batch = change.batch;
    cl_text out = {text, capacity, 0};

    put_position(&out, change);
    if (batch->table)
        cl_put_bytes(&out, batch->table->json_fields.data, batch->table->json_fields.size);
    if (cl_op_has_rows(batch->header.op))
        put_rows(&out, change, flags);
    else
        put_event(&out, batch, flags);
    put_transaction_extras(&out, &batch->transaction->head);
    cl_put_char(&out, '}');
    return cl_text_end(&out);
}

size_t changelog_change_row_json(changelog_change change, bool after, unsigned flags, char *text,
                                 size_t capacity)
{
    cl_text out = {text, capacity, 0};

    put_row(&out, change, after, flags);
    return cl_text_end(&out);
}
