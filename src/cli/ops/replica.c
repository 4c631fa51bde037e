/* Which leaves a replica has, and what DDL does to their rows. */
#include "ops/replica.h"

#include <search.h>
#include <stdlib.h>
#include <strings.h>

#include "sink/print/printer.h"

static bool is_off(const char *value)
{
    value += strspn(value, " \t\n");
    return strchr("0fFnN", *value) != NULL || strncasecmp(value, "of", 2) == 0;
}

replica *replica_new(const plugin_options *options, uint64_t memory, problem *failure)
{
    replica *copy = allocated(calloc(1, sizeof(replica)));
    const char *watched = plugin_options_get(options, "watch-columns");
    const char *root = plugin_options_get(options, "partition-root");

    copy->space = scratch_new(memory);
    copy->watcher = allocated(changelog_reader_new());
    copy->partition_root = root == NULL || !is_off(root);
    fingerprinter_init(&copy->prints);
    if (watched == NULL ||
        problem_check(failure, changelog_reader_set(copy->watcher, "watch-columns", watched,
                                                    &failure->error)))
        return copy;
    replica_free(copy);
    return NULL;
}

static void free_leaf(void *node)
{
    replica_leaf *leaf = node;

    changelog_table_release(leaf->shape);
    free(leaf->identifying);
    free(leaf->compared);
    free(leaf);
}

void replica_free(replica *copy)
{
    if (copy == NULL)
        return;
    tdestroy(copy->by_id, free_leaf);
    free(copy->tables);
    free(copy->wanted);
    scratch_free(copy->space);
    changelog_reader_free(copy->watcher);
    fingerprinter_free(&copy->prints);
    cl_buffer_free(&copy->text);
    free(copy);
}

void replica_want(replica *copy, uint32_t table_id)
{
    copy->wanted = allocated(reallocarray(copy->wanted, copy->wanted_count + 1, sizeof(uint32_t)));
    copy->wanted[copy->wanted_count++] = table_id;
}

bool replica_wants(const replica *copy, uint32_t table_id)
{
    for (size_t i = 0; i < copy->wanted_count; i++)
        if (copy->wanted[i] == table_id)
            return true;
    return copy->wanted == NULL;
}

static int compare_ids(const void *first, const void *second)
{
    const replica_leaf *a = first;
    const replica_leaf *b = second;

    if (a->table_id != b->table_id)
        return a->table_id < b->table_id ? -1 : 1;
    return (a->leaf_id > b->leaf_id) - (a->leaf_id < b->leaf_id);
}

replica_leaf *replica_find(replica *copy, uint32_t table_id, uint32_t leaf_id)
{
    replica_leaf wanted = {table_id, leaf_id, .rows = {.space = copy->space}};
    replica_leaf **found = tfind(&wanted, &copy->by_id, compare_ids);

    if (found != NULL)
        return *found;

    replica_leaf *leaf = allocated(malloc(sizeof(replica_leaf)));
    *leaf = wanted;
    allocated(tsearch(leaf, &copy->by_id, compare_ids));
    if (leaf_id == table_id) {
        copy->tables = allocated(reallocarray(copy->tables, copy->table_count + 1, sizeof(leaf)));
        copy->tables[copy->table_count++] = leaf;
    } else {
        replica_leaf *table = replica_find(copy, table_id, table_id);

        leaf->next = table->next;
        table->next = leaf;
    }
    return leaf;
}

/* Not CHANGELOG_REPORTED: in the middle of an ALTER TABLE a partition may report as itself. */
uint32_t replica_table_id(const replica *copy, const changelog_table *shape)
{
    return changelog_table_id(shape, copy->partition_root ? CHANGELOG_ROOT : CHANGELOG_LEAF);
}

static void choose_columns(const replica *copy, replica_leaf *leaf, const changelog_table *shape)
{
    size_t count = changelog_table_column_count(shape);
    /* Without the whole old row, the plugin skips no update. */
    bool skips = changelog_table_identity(shape) == CHANGELOG_IDENTITY_FULL;
    size_t key_count;

    changelog_table_key(shape, &key_count);
    leaf->compared = allocated(calloc(count + 1, sizeof(bool)));
    leaf->identifying = allocated(calloc(count + 1, sizeof(bool)));
    for (size_t i = 0; i < count; i++) {
        leaf->compared[i] = !skips || changelog_reader_watches(copy->watcher, shape, i);
        leaf->identifying[i] = key_count > 0 ? table_key_has(shape, i) : leaf->compared[i];
    }
}

/* Where a column of a new shape gets its values. */
typedef struct origin {
    size_t column; /* of the old shape, or CHANGELOG_NO_COLUMN */
    fingerprint fill;
} origin;

static size_t find_counterpart(const changelog_table *before, const changelog_table *after,
                               size_t index)
{
    const changelog_column *column = changelog_table_column(after, index);
    size_t count = changelog_table_column_count(before);

    if (changelog_table_id(before, CHANGELOG_REPORTED) !=
        changelog_table_id(after, CHANGELOG_REPORTED))
        return changelog_table_find_column(before, changelog_column_name(column));
    for (size_t step = 0; step < count; step++) {
        size_t at = (index + step) % count;

        if (changelog_column_id(changelog_table_column(before, at)) == changelog_column_id(column))
            return at;
    }
    return CHANGELOG_NO_COLUMN;
}

static origin *trace_columns(replica *copy, const changelog_table *before,
                             const changelog_table *after)
{
    size_t columns = changelog_table_column_count(after);
    size_t count = changelog_table_diff(before, after, NULL, 0);
    origin *origins = allocated(calloc(columns + 1, sizeof(origin)));
    changelog_difference *differences = allocated(calloc(count + 1, sizeof(*differences)));

    for (size_t i = 0; i < columns; i++)
        origins[i] = (origin){find_counterpart(before, after, i), FINGERPRINT_UNKNOWN};
    changelog_table_diff(before, after, differences, count);
    for (size_t i = 0; i < count; i++) {
        if (differences[i].kind != CHANGELOG_COLUMN_ADDED)
            continue;

        const char *name = changelog_column_name(differences[i].after);
        origins[changelog_table_find_column(after, name)].fill =
            fingerprint_value(&copy->prints, differences[i].fill);
    }
    free(differences);
    return origins;
}

static bool rows_fit(const replica_leaf *old, const replica_leaf *leaf, const origin *origins)
{
    if (old->rows.columns != leaf->rows.columns)
        return false;
    for (size_t i = 0; i < leaf->rows.columns; i++)
        if (origins[i].column != i || old->identifying[i] != leaf->identifying[i])
            return false;
    return true;
}

static void move_rows(replica *copy, replica_leaf *old, replica_leaf *leaf)
{
    origin *origins = trace_columns(copy, old->shape, leaf->shape);
    size_t columns = leaf->rows.columns;
    stored_row *row = &copy->row;
    fingerprint cells[MOST_COLUMNS];

    if (rows_fit(old, leaf, origins)) {
        leaf->rows = old->rows;
        free(origins);
        return;
    }
    while (row_set_drain(&old->rows, row)) {
        for (size_t i = 0; i < columns; i++)
            cells[i] = origins[i].column == CHANGELOG_NO_COLUMN ? origins[i].fill
                                                                : row->cells[origins[i].column];
        memcpy(row->cells, cells, columns * sizeof(fingerprint));
        row->identity = fingerprint_cells(&copy->prints, cells, leaf->identifying, columns);
        if (row->identity == FINGERPRINT_UNKNOWN)
            leaf->defect = "its rows are told apart by a column whose values the log lacks";
        row_set_add(&leaf->rows, row);
    }
    free(origins);
}

replica_leaf *replica_leaf_of(replica *copy, const changelog_table *shape)
{
    replica_leaf *leaf = replica_find(copy, replica_table_id(copy, shape),
                                      changelog_table_id(shape, CHANGELOG_LEAF));
    replica_leaf old = *leaf;

    if (shape == leaf->shape)
        return leaf;
    leaf->shape = changelog_table_retain(shape);
    leaf->rows = (row_set){copy->space, .columns = changelog_table_column_count(shape)};
    choose_columns(copy, leaf, shape);
    if (old.rows.count > 0)
        move_rows(copy, &old, leaf);
    changelog_table_release(old.shape);
    free(old.identifying);
    free(old.compared);
    return leaf;
}
