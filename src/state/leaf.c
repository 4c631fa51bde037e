#include "state/leaf.h"

#include <search.h>
#include <stdlib.h>

#include "common/program/id_list.h"
#include "common/program/text.h"
#include "state/description.h"

void layout_free(layout *columns)
{
    changelog_table_release(columns->shape);
    free(columns->roles);
    *columns = (layout){0};
}

/* An id is the first member of a leaf, so compare_ids takes either. */
leaf_entry *leaf_find(const leaf_set *leaves, uint32_t id)
{
    leaf_entry **found = tfind(&id, &leaves->by_id, compare_ids);

    return found ? *found : NULL;
}

leaf_entry *leaf_add(leaf_set *leaves, uint32_t id, size_t size)
{
    leaf_entry *part = allocated(calloc(1, CL_MAX(size, sizeof(leaf_entry))));

    part->id = id;
    part->table = part;
    allocated(tsearch(part, &leaves->by_id, compare_ids));
    leaves->all = allocated(reallocarray(leaves->all, leaves->count + 1, sizeof(leaf_entry *)));
    leaves->all[leaves->count++] = part;
    return part;
}

void leaf_move(leaf_entry *part, leaf_entry *table)
{
    for (leaf_entry **link = &part->table->first_leaf; *link != NULL; link = &(*link)->next_leaf) {
        if (*link == part) {
            *link = part->next_leaf;
            break;
        }
    }
    part->table = table;
    part->next_leaf = NULL;
    if (table != part) {
        part->next_leaf = table->first_leaf;
        table->first_leaf = part;
    }
}

const known_fill *leaf_fill_at(const leaf_entry *table, size_t index)
{
    if (index >= table->fills.size / sizeof(known_fill))
        return NULL;
    return (const known_fill *)table->fills.data + index;
}

void leaf_add_fill(leaf_entry *table, known_fill fill)
{
    changelog_table_retain(fill.owner);
    text_add_bytes(&table->fills, (const char *)&fill, sizeof(fill));
}

static void free_leaf(void *node)
{
    leaf_entry *part = node;

    for (size_t i = 0; leaf_fill_at(part, i) != NULL; i++)
        changelog_table_release(leaf_fill_at(part, i)->owner);
    cl_buffer_free(&part->fills);
    layout_free(&part->layout);
    free(part);
}

void leaf_set_sweep(leaf_set *leaves, bool (*keeps)(leaf_entry *part))
{
    size_t kept = 0;

    for (size_t i = 0; i < leaves->count; i++) {
        leaf_entry *part = leaves->all[i];

        if (keeps(part)) {
            leaves->all[kept++] = part;
            continue;
        }
        leaf_move(part, part);
        tdelete(part, &leaves->by_id, compare_ids);
        free_leaf(part);
    }
    leaves->count = kept;
}

void leaf_set_free(leaf_set *leaves)
{
    tdestroy(leaves->by_id, free_leaf);
    free(leaves->all);
}

static bool is_of_same_table(const changelog_table *before, const changelog_table *after)
{
    return changelog_table_id(before, CHANGELOG_REPORTED) ==
           changelog_table_id(after, CHANGELOG_REPORTED);
}

static size_t find_counterpart(const changelog_table *before, const changelog_table *after,
                               size_t index)
{
    const changelog_column *column = changelog_table_column(after, index);
    size_t count = changelog_table_column_count(before);

    if (!is_of_same_table(before, after))
        return changelog_table_find_column(before, changelog_column_name(column));
    for (size_t step = 0; step < count; step++) {
        size_t at = (index + step) % count;

        if (changelog_column_id(changelog_table_column(before, at)) == changelog_column_id(column))
            return at;
    }
    return CHANGELOG_NO_COLUMN;
}

/* All leaves got an added column's value together, so one can tell what another has forgotten. */
static changelog_value share_fill(leaf_entry *part, const changelog_difference *added)
{
    int32_t id = changelog_column_id(added->after);
    const known_fill *known;

    for (size_t i = 0; (known = leaf_fill_at(part->table, i)) != NULL; i++)
        if (known->column_id == id)
            return value_is_known(added->fill)
                       ? added->fill
                       : changelog_column_fill(table_column_with_id(known->owner, id));
    if (value_is_known(added->fill))
        leaf_add_fill(part->table, (known_fill){id, part->layout.shape});
    return added->fill;
}

column_origin *leaf_trace_columns(leaf_entry *part, const changelog_table *before)
{
    const changelog_table *after = part->layout.shape;
    size_t count = changelog_table_diff(before, after, NULL, 0);
    changelog_difference *differences = allocated(calloc(count + 1, sizeof(*differences)));
    column_origin *origins = allocated(calloc(part->layout.width + 1, sizeof(*origins)));

    for (size_t i = 0; i < part->layout.width; i++)
        origins[i].column = find_counterpart(before, after, i);
    changelog_table_diff(before, after, differences, count);
    for (const changelog_difference *each = differences; each < differences + count; each++) {
        if (each->kind != CHANGELOG_COLUMN_ADDED)
            continue;

        size_t index = changelog_table_find_column(after, changelog_column_name(each->after));
        origins[index].fill = table_has_leaf(after) ? share_fill(part, each) : each->fill;
    }
    free(differences);
    return origins;
}
