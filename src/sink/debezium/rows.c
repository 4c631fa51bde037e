#include "sink/debezium/rows.h"

#include <inttypes.h>
#include <stdlib.h>

#include "sink/debezium/json.h"

static void describe_column(row_writer *rows, size_t index)
{
    const changelog_column *column = changelog_table_column(rows->table, index);
    changelog_value fill = changelog_column_fill(column);
    cl_buffer *out = &rows->description;

    json_separate(out);
    text_format(out, "{\"id\":%d", changelog_column_id(column));
    json_add_member(out, "name");
    json_add_name(out, changelog_column_name(column));
    json_add_member(out, "type");
    type_add_name(out, &rows->types[index]);
    if (changelog_value_state(fill) == CHANGELOG_VALUE) {
        json_add_member(out, "fill");
        if (!type_add_value(out, &rows->types[index], fill, &rows->scratch))
            text_add(out, ",\"rescued\":true");
    }
    text_add_char(out, '}');
}

static void describe(row_writer *rows)
{
    cl_buffer *out = &rows->description;
    uint64_t storage = changelog_table_storage(rows->table);
    size_t key_count;
    const size_t *key = changelog_table_key(rows->table, &key_count);

    out->size = 0;
    text_format(out, "{\"id\":%u,\"key\":[", changelog_table_id(rows->table, CHANGELOG_REPORTED));
    for (size_t i = 0; i < key_count; i++) {
        json_separate(out);
        json_add_name(out, table_column_name(rows->table, key[i]));
    }
    text_add(out, "],\"columns\":[");
    for (size_t i = 0; i < changelog_table_column_count(rows->table); i++)
        describe_column(rows, i);
    text_add_char(out, ']');
    if (storage != changelog_table_id(rows->table, CHANGELOG_LEAF))
        text_format(out, ",\"storage\":%" PRIu64, storage);
    text_add_char(out, '}');
}

void rows_use_table(row_writer *rows, const changelog_table *table, const message_options *chosen)
{
    size_t count = changelog_table_column_count(table);

    if (rows->table == table)
        return;
    rows_free(rows);
    rows->chosen = chosen;
    rows->table = changelog_table_retain(table);
    rows->types = allocated(calloc(count + 1, sizeof *rows->types));
    rows->forms = allocated(calloc(3 * count + 1, 1));
    rows->key_forms = rows->forms + 2 * count;
    for (size_t i = 0; i < count; i++)
        rows->types[i] = type_of_column(changelog_table_column(table, i), chosen->decimal_strings);
    if (chosen->format == FORMAT_DEBEZIUM)
        describe(rows);
}

void rows_free(row_writer *rows)
{
    changelog_table_release(rows->table);
    free(rows->types);
    free(rows->forms);
    for (int i = 0; i < 2; i++) {
        cached_schema *cache = i == 0 ? &rows->key_schema : &rows->row_schema;

        cl_buffer_free(&cache->forms);
        cl_buffer_free(&cache->text);
    }
    cl_buffer_free(&rows->description);
    cl_buffer_free(&rows->scratch);
    *rows = (row_writer){0};
}

static changelog_value value_of(changelog_change change, row_image image, size_t column)
{
    return image == ROW_AFTER ? changelog_change_after(change, column)
                              : changelog_change_before(change, column);
}

/* Returns whether its type could hold it. */
static bool add_value(row_writer *rows, cl_buffer *out, size_t column, changelog_value value,
                      uint8_t *form)
{
    if (!rows->chosen->schemas)
        return type_add_value(out, &rows->types[column], value, &rows->scratch);
    *form = (uint8_t)type_add_declared(out, &rows->types[column], value, &rows->scratch);
    return *form == FORM_TYPED || changelog_value_state(value) != CHANGELOG_VALUE;
}

void rows_set_key(row_writer *rows, cl_buffer *key, changelog_change change, row_image image)
{
    size_t count;
    const size_t *columns = changelog_table_key(rows->table, &count);

    key->size = 0;
    if (count == 0)
        return;
    text_add_char(key, '{');
    for (size_t i = 0; i < count; i++) {
        changelog_value value = value_of(change, image, columns[i]);

        if (changelog_value_state(value) == CHANGELOG_UNCHANGED)
            value = changelog_change_before(change, columns[i]);
        if (!value_is_known(value)) {
            key->size = 0;
            return;
        }
        json_add_member(key, table_column_name(rows->table, columns[i]));
        if (rows->chosen->format == FORMAT_JSONL)
            json_add_value(key, value);
        else
            add_value(rows, key, columns[i], value, &rows->key_forms[i]);
    }
    text_add_char(key, '}');
}

void rows_add(row_writer *rows, cl_buffer *out, changelog_change change, row_image image,
              cl_buffer *rescued)
{
    size_t count = changelog_table_column_count(rows->table);

    text_add_char(out, '{');
    for (size_t i = 0; i < count; i++) {
        changelog_value value = value_of(change, image, i);
        uint8_t *form = &rows->forms[image * count + i];

        *form = FORM_ABSENT;
        if (image == ROW_BEFORE && !value_is_known(value))
            continue;
        json_add_member(out, table_column_name(rows->table, i));
        if (!add_value(rows, out, i, value, form) && rescued) {
            json_separate(rescued);
            json_add_name(rescued, table_column_name(rows->table, i));
        }
    }
    text_add_char(out, '}');
}
