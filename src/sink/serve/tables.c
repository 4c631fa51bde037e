#include "sink/serve/tables.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "common/program/id_list.h"
#include "lib/reader.h"
#include "state/description.h"

typedef struct known_leaf {
    uint32_t id;
    uint32_t table_id;
    uint64_t order;               /* of the change that said so */
    const changelog_table *table; /* retained; NULL once it has been dropped or detached */
} known_leaf;

static void free_leaf(void *node)
{
    changelog_table_release(((known_leaf *)node)->table);
    free(node);
}

void table_index_free(table_index *index)
{
    tdestroy(index->leaves, free_leaf);
    changelog_reader_free(index->reader);
    index->leaves = index->reader = NULL;
}

static void learn(table_index *index, changelog_change change)
{
    const changelog_table *table = change_description(change);
    uint32_t id = change_leaf_id(change);

    if (table == NULL && !change_is(change, "drop") && !change_is(change, "detach"))
        return;

    known_leaf **found = tfind(&id, &index->leaves, compare_ids);
    known_leaf *leaf = found ? *found : allocated(calloc(1, sizeof(*leaf)));
    const changelog_table *old = leaf->table;

    *leaf = (known_leaf){id, table ? changelog_table_id(table, CHANGELOG_REPORTED) : id,
                         ++index->changes, changelog_table_retain(table)};
    changelog_table_release(old);
    if (found == NULL)
        allocated(tsearch(leaf, &index->leaves, compare_ids));
}

static bool needs_no_values(const changelog_table *table, void *context)
{
    (void)table;
    (void)context;
    return false;
}

static changelog_status catch_up(table_index *index, const char *log, changelog_error *error)
{
    const changelog_transaction *txn;
    const changelog_batch *batch;
    changelog_status status;

    if (index->reader == NULL) {
        index->reader = allocated(changelog_reader_new());
        index->reader->decoder.filters.needs_values = needs_no_values;
        index->reader->decoder.filters.drop_messages = true;
        CL_TRY(changelog_reader_add_log(index->reader, log, CHANGELOG_FOLLOW, error));
    }
    while ((status = changelog_reader_next(index->reader, &txn, error)) == CHANGELOG_OK)
        while (changelog_reader_next_batch(index->reader, &batch, error) == CHANGELOG_OK)
            learn(index, (changelog_change){batch, 0});
    return status < 0 ? status : CHANGELOG_OK;
}

static void collect(const void *node, VISIT visit, void *list)
{
    if (visit == postorder || visit == leaf)
        text_add_bytes(list, *(const char *const *)node, sizeof(known_leaf));
}

/* By table, and the latest word on it first. */
static int compare_leaves(const void *first, const void *second)
{
    const known_leaf *a = first, *b = second;
    int order = compare_ids(&a->table_id, &b->table_id);

    return order != 0 ? order : (a->order < b->order) - (a->order > b->order);
}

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

static changelog_status print_all(const table_index *index, const grant *access, cl_buffer *out,
                                  changelog_error *error)
{
    CL_AUTO(cl_buffer) list = {0};
    cl_filters filters = {.selection = access->selection};
    const char *separator = "";
    uint32_t settled = 0;

    twalk_r(index->leaves, collect, &list);
    known_leaf *leaves = (known_leaf *)list.data;
    size_t count = list.size / sizeof(known_leaf);
    if (count > 0)
        qsort(leaves, count, sizeof(known_leaf), compare_leaves);

    text_add(out, "{\"tables\":[");
    for (size_t i = 0; i < count; i++) {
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

changelog_status table_index_print(table_index *index, const char *log, const grant *access,
                                   cl_buffer *out, changelog_error *error)
{
    pthread_mutex_lock(&index->lock);
    changelog_status status = catch_up(index, log, error);

    /* Retention may have overtaken the reader. The tables that it knew stay, for the quiet ones. */
    for (int tries = 0; status != CHANGELOG_OK; tries++) {
        changelog_reader_free(index->reader);
        index->reader = NULL;
        if (tries > 0)
            break;
        status = catch_up(index, log, error);
    }
    if (status == CHANGELOG_OK)
        status = print_all(index, access, out, error);
    pthread_mutex_unlock(&index->lock);
    return status;
}
