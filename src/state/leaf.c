#include "state/leaf.h"

#include <search.h>
#include <stdlib.h>

#include "common/program/id_list.h"
#include "common/program/text.h"
#include "state/description.h"

typedef struct known_fill {
    int32_t column_id;
    changelog_value value;
    const changelog_table *owner; /* retained, to keep the value alive */
} known_fill;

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

static size_t count_fills(const leaf_entry *table)
{
    return table->fills.size / sizeof(known_fill);
}

static void free_leaf(void *node)
{
    leaf_entry *part = node;

    for (size_t i = 0; i < count_fills(part); i++)
        changelog_table_release(((known_fill *)part->fills.data)[i].owner);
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
    leaf_entry *table = part->table;
    known_fill own = {changelog_column_id(added->after), added->fill, part->layout.shape};

    for (size_t i = 0; i < count_fills(table); i++) {
        const known_fill *known = &((known_fill *)table->fills.data)[i];

        if (known->column_id == own.column_id)
            return value_is_known(own.value) ? own.value : known->value;
    }
    if (value_is_known(own.value)) {
        changelog_table_retain(own.owner);
        text_add_bytes(&table->fills, (const char *)&own, sizeof(own));
    }
    return own.value;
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
