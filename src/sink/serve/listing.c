#include "sink/serve/listing.h"

#include <inttypes.h>

#include "state/description.h"

static void add_member(cl_buffer *out, const char *opening, const char *text)
{
    text_add(out, opening);
    text_add_json(out, cl_span_of(text), CL_JSON_USUAL);
}

static void print_table(cl_buffer *out, const changelog_table *table)
{
    size_t key_count;
    const size_t *key = changelog_table_key(table, &key_count);

    add_member(out, "{\"schema\":", changelog_table_schema(table, CHANGELOG_REPORTED));
    add_member(out, ",\"table\":", changelog_table_name(table, CHANGELOG_REPORTED));
    text_format(out, ",\"table_id\":%" PRIu32 ",\"key\":[",
                changelog_table_id(table, CHANGELOG_REPORTED));
    for (size_t i = 0; i < key_count; i++)
        add_member(out, i > 0 ? "," : "", table_column_name(table, key[i]));
    text_add(out, "],\"columns\":[");
    for (size_t i = 0; i < changelog_table_column_count(table); i++) {
        const changelog_column *column = changelog_table_column(table, i);
        bool not_null = changelog_column_flags(column) & CHANGELOG_COLUMN_NOT_NULL;

        text_format(out, "%s{\"id\":%" PRId32, i > 0 ? "," : "", changelog_column_id(column));
        add_member(out, ",\"name\":", changelog_column_name(column));
        add_member(out, ",\"type\":", changelog_column_type_name(column, CHANGELOG_TYPE_DECLARED));
        text_format(out, ",\"not_null\":%s}", not_null ? "true" : "false");
    }
    text_add(out, "]}");
}

static changelog_status print_all(guard *own, cl_buffer *out, changelog_error *error)
{
    CL_AUTO(cl_buffer) list = {0};
    cl_filters filters = {0};
    const char *separator = "";
    uint32_t settled = 0;

    CL_TRY(table_index_catch_up(own->index, error));
    CL_TRY(guard_restrict(own, &filters, error));
    table_index_list(own->index, &list);

    const known_leaf *leaves = (const known_leaf *)list.data;
    text_add(out, "{\"tables\":[");
    for (size_t i = 0; i < list.size / sizeof(known_leaf); i++) {
        const changelog_table *shown = NULL;

        if (leaves[i].table_id == settled)
            continue;
        if (leaves[i].table != NULL)
            CL_TRY(cl_filters_show(&filters, leaves[i].table, &shown, error));
        if (leaves[i].table == NULL || shown != NULL)
            settled = leaves[i].table_id;
        if (shown != NULL) {
            text_add(out, separator);
            print_table(out, shown);
            changelog_table_release(shown);
            separator = ",";
        }
    }
    text_add(out, "]}\n");
    return CHANGELOG_OK;
}

changelog_status listing_print(guard *own, cl_buffer *out, changelog_error *error)
{
    pthread_mutex_lock(&own->index->lock);
    changelog_status status = print_all(own, out, error);
    pthread_mutex_unlock(&own->index->lock);
    return status;
}
