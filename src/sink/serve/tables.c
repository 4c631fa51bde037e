#include "sink/serve/tables.h"

#include <search.h>
#include <stdlib.h>

#include "common/program/id_list.h"
#include "common/program/wait.h"
#include "lib/log/record.h"
#include "lib/reader.h"
#include "state/description.h"

#define FILE_NAME "serve.tables"
#define RECORD_TYPE "tables"
#define DAMAGE_HINT "Check each token against the tables' present names, and remove the file."

enum { RECORD_FIELDS = 3, SAVE_POSITION_MS = 60000 };

static void free_leaf(void *node)
{
    changelog_table_release(((known_leaf *)node)->table);
    cl_buffer_free(&((known_leaf *)node)->versions);
    free(node);
}

void table_index_free(table_index *index)
{
    tdestroy(index->leaves, free_leaf);
    for (size_t i = 0; i < table_index_count(index); i++)
        changelog_table_release(table_index_version(index, i));
    cl_buffer_free(&index->versions);
    changelog_reader_free(index->reader);
    index->leaves = index->reader = NULL;
}

static known_leaf *leaf_with_id(table_index *index, uint32_t id)
{
    known_leaf **found = tfind(&id, &index->leaves, compare_ids);

    if (found != NULL)
        return *found;

    known_leaf *leaf = allocated(calloc(1, sizeof(*leaf)));
    leaf->id = leaf->table_id = id;
    allocated(tsearch(leaf, &index->leaves, compare_ids));
    return leaf;
}

static bool have_same_names(const cl_description *a, const cl_description *b)
{
    bool is_same = a->column_count == b->column_count;

    for (size_t i = 0; is_same && i < CL_LENGTH(a->relations); i++)
        is_same = a->relations[i].id == b->relations[i].id &&
                  strcmp(a->relations[i].schema, b->relations[i].schema) == 0 &&
                  strcmp(a->relations[i].name, b->relations[i].name) == 0;
    for (size_t i = 0; is_same && i < a->column_count; i++)
        is_same = a->columns[i].id == b->columns[i].id &&
                  strcmp(a->columns[i].name, b->columns[i].name) == 0;
    return is_same;
}

static bool has_version(table_index *index, const changelog_table *table)
{
    const known_leaf *leaf = leaf_with_id(index, changelog_table_id(table, CHANGELOG_LEAF));
    const changelog_table *const *known = (const changelog_table *const *)leaf->versions.data;

    for (size_t i = leaf->versions.size / sizeof(changelog_table *); i > 0; i--)
        if (have_same_names(&known[i - 1]->description, &table->description))
            return true;
    return false;
}

/* It takes a copy, because the description may belong to another thread. */
static changelog_status add_version(table_index *index, const changelog_table *table,
                                    changelog_error *error)
{
    known_leaf *leaf = leaf_with_id(index, changelog_table_id(table, CHANGELOG_LEAF));
    const changelog_table *copy;

    if (has_version(index, table))
        return CHANGELOG_OK;
    CL_TRY(changelog_table_load(table->bytes.data, table->bytes.size, &copy, error));
    text_add_bytes(&index->versions, (const char *)&copy, sizeof(changelog_table *));
    text_add_bytes(&leaf->versions, (const char *)&copy, sizeof(changelog_table *));
    index->is_unsaved = true;
    return CHANGELOG_OK;
}

static void set_latest(table_index *index, uint32_t id, const changelog_table *table)
{
    known_leaf *leaf = leaf_with_id(index, id);
    const changelog_table *old = leaf->table;

    index->is_unsaved |= old != table && (!old || !table || !descriptions_are_equal(old, table));
    leaf->table_id = table ? changelog_table_id(table, CHANGELOG_REPORTED) : id;
    leaf->order = ++index->changes;
    leaf->table = changelog_table_retain(table);
    changelog_table_release(old);
}

static void learn(table_index *index, changelog_change change)
{
    const changelog_table *table = change_description(change);

    if (table != NULL || change_is(change, "drop") || change_is(change, "detach"))
        set_latest(index, change_leaf_id(change), table);
}

static changelog_status on_description(void *context, const changelog_table *table, bool *hidden,
                                       changelog_error *error)
{
    (void)hidden;
    return add_version(context, table, error);
}

static bool needs_no_values(const changelog_table *table, void *context)
{
    (void)table;
    (void)context;
    return false;
}

static changelog_status read_on(table_index *index, changelog_error *error)
{
    const changelog_transaction *txn;
    const changelog_batch *batch;
    changelog_status status;

    if (index->reader == NULL) {
        index->reader = allocated(changelog_reader_new());
        index->reader->decoder.filters = (cl_filters){.drop_messages = true,
                                                      .needs_values = needs_no_values,
                                                      .guard = {on_description, NULL, index}};
        changelog_reader_resume(index->reader, index->position);
        CL_TRY(changelog_reader_add_log(index->reader, index->log, CHANGELOG_FOLLOW, error));
    }
    while ((status = changelog_reader_next(index->reader, &txn, error)) == CHANGELOG_OK)
        while (changelog_reader_next_batch(index->reader, &batch, error) == CHANGELOG_OK)
            learn(index, (changelog_change){batch, 0});
    if (status < 0)
        return status;
    index->position = changelog_reader_position(index->reader);
    return CHANGELOG_OK;
}

/* NULL for nil. Release it. */
static const changelog_table *read_table(cl_cursor *in)
{
    const changelog_table *table = NULL;

    if (cl_read_nil(in))
        return NULL;

    cl_span bytes = cl_read_bytes(in);
    if (changelog_table_load(bytes.data, bytes.size, &table, NULL) != CHANGELOG_OK)
        cl_malformed(in, "a description is damaged");
    return in->fault ? NULL : table;
}

static changelog_status load(table_index *index, changelog_error *error)
{
    __attribute__((cleanup(cl_folder_close))) cl_folder log = {0};
    CL_AUTO(cl_buffer) file = {0};
    CL_AUTO(cl_arena) arena = {0};

    CL_TRY(cl_folder_open(&log, index->log, error));

    changelog_status status = cl_folder_read(&log, FILE_NAME, &file, error);
    if (status != CHANGELOG_OK)
        return CL_MIN(status, CHANGELOG_OK);

    cl_cursor in = cl_record_open(cl_buffer_span(&file), RECORD_TYPE, RECORD_FIELDS, &arena);
    index->position = cl_read_uint(&in, UINT64_MAX);
    for (size_t left = cl_read_array(&in, 0); left > 0 && !in.fault; left--) {
        const changelog_table *table = read_table(&in);

        if (table != NULL && add_version(index, table, NULL) != CHANGELOG_OK)
            cl_out_of_memory(&in);
        changelog_table_release(table);
    }
    for (size_t left = cl_read_map(&in); left > 0 && !in.fault; left--) {
        uint32_t id = (uint32_t)cl_read_uint(&in, UINT32_MAX);
        const changelog_table *table = read_table(&in);

        set_latest(index, id, table);
        changelog_table_release(table);
    }
    index->is_unsaved = false;
    return cl_record_check(&in, &log, FILE_NAME, DAMAGE_HINT, error);
}

/* Retention may have overtaken the reader, which then goes on from the log's start. */
changelog_status table_index_catch_up(table_index *index, changelog_error *error)
{
    changelog_status status = CHANGELOG_OK;

    if (!index->is_loaded)
        CL_TRY(load(index, error));
    index->is_loaded = true;
    for (int tries = 0; tries < 2 && (status = read_on(index, error)) != CHANGELOG_OK; tries++) {
        changelog_reader_free(index->reader);
        index->reader = NULL;
        index->position = 0;
    }
    return status;
}

changelog_status table_index_meet(table_index *index, const changelog_table *table,
                                  changelog_error *error)
{
    if (has_version(index, table))
        return CHANGELOG_OK;
    CL_TRY(table_index_catch_up(index, error));
    return add_version(index, table, error);
}

static void collect(const void *node, VISIT visit, void *list)
{
    const known_leaf *known = *(const known_leaf *const *)node;

    if ((visit == postorder || visit == leaf) && known->order != 0)
        text_add_bytes(list, (const char *)known, sizeof(known_leaf));
}

static int compare_leaves(const void *first, const void *second)
{
    const known_leaf *a = first, *b = second;
    int order = compare_ids(&a->table_id, &b->table_id);

    return order != 0 ? order : (a->order < b->order) - (a->order > b->order);
}

void table_index_list(const table_index *index, cl_buffer *leaves)
{
    twalk_r(index->leaves, collect, leaves);
    if (leaves->size > 0)
        qsort(leaves->data, leaves->size / sizeof(known_leaf), sizeof(known_leaf), compare_leaves);
}

changelog_status table_index_save(table_index *index, changelog_error *error)
{
    __attribute__((cleanup(cl_folder_close))) cl_folder log = {0};
    CL_AUTO(cl_buffer) list = {0};
    CL_AUTO(cl_buffer) out = {0};
    bool has_moved = index->position != index->saved_position &&
                     clock_ms() - index->saved_at >= SAVE_POSITION_MS;

    if (!index->is_loaded || !(index->is_unsaved || has_moved))
        return CHANGELOG_OK;
    index->is_unsaved = false;
    index->saved_position = index->position;
    index->saved_at = clock_ms();
    table_index_list(index, &list);
    cl_record_begin(&out, RECORD_TYPE, RECORD_FIELDS);
    cl_pack_uint(&out, index->position);
    cl_pack_array(&out, table_index_count(index));
    for (size_t i = 0; i < table_index_count(index); i++)
        cl_pack_bin(&out, table_index_version(index, i)->bytes);
    cl_pack_map(&out, list.size / sizeof(known_leaf));
    for (size_t i = list.size / sizeof(known_leaf); i > 0; i--) {
        const known_leaf *known = (const known_leaf *)list.data + i - 1;

        cl_pack_uint(&out, known->id);
        if (known->table != NULL)
            cl_pack_bin(&out, known->table->bytes);
        else
            cl_pack_nil(&out);
    }
    CL_TRY(cl_folder_open(&log, index->log, error));
    return cl_record_store(&out, &log, FILE_NAME, false, error);
}
