#include "sink/apply/partitions.h"

#include "sink/apply/relations.h"
#include "sink/apply/tree.h"

changelog_status partitions_tighten(target *copy, copied_table *table, changelog_error *error)
{
    if (!table->is_loosened)
        return CHANGELOG_OK;
    table->is_loosened = false;
    return tree_attach_all(copy, table, error);
}

static changelog_status loosen_part(const held_tree *tree, int row, changelog_error *error)
{
    const struct held_part *part = &tree->parts[row];
    target *copy = tree->copy;
    bool ignored;

    /* A dump has left it, or the source has dropped it without a word in the log. */
    if (part->wanted == NULL && part->leaf == NULL)
        return tree_drop_if_empty(copy, tree_place(tree, row, PART_SCHEMA),
                                  tree_text(tree, row, DETACHING), error);
    if (part->wanted == NULL && part->leaf->skips)
        return relation_detach(copy, part->leaf, error);
    if (part->wanted != NULL && !part->differs && !is_default_partition(part->wanted))
        return CHANGELOG_OK;
    id_list_add(&copy->loose, part->wanted ? part->wanted->id : part->leaf->base.id);
    /* A foreign key may hold it, and it may not be in the way at all. */
    return target_try(copy, tree_text(tree, row, DETACHING), &ignored, error);
}

/* Unless a partition is to be added, nothing is done if all have the outline's bounds. */
static changelog_status loosen(target *copy, copied_table *table, bool adds_one,
                               changelog_error *error)
{
    CL_AUTO(held_tree) tree = {copy, .table = table};
    bool has_news = adds_one;

    table->is_loosened = true;
    target_touch(copy, table, false);
    CL_TRY(tree_read(&tree, error));
    for (int row = 0; row < tree.count; row++)
        has_news |= tree.parts[row].differs || (tree.parts[row].leaf && !tree.parts[row].wanted);
    if (!has_news)
        return CHANGELOG_OK;
    CL_TRY(target_flush_all(copy, error));
    CL_TRY(outline_await_repairs(&copy->known, copy->position, &copy->hold_until, error));
    /* The commit waits for the rows to reach the outline, so that must not run ahead of them. */
    copy->known.keeps_tables = true;
    for (int row = 0; row < tree.count; row++)
        CL_TRY(loosen_part(&tree, row, error));
    return CHANGELOG_OK;
}

/* Rows from after the outline may need other bounds than it has. */
static bool may_loosen(const target *copy, const copied_table *table)
{
    return table->is_partitioned && id_list_has(&copy->misfits, table->base.id) &&
           copy->known.covered >= copy->position;
}

changelog_status partitions_loosen(target *copy, copied_table *table, changelog_error *error)
{
    return !table->is_loosened && may_loosen(copy, table) ? loosen(copy, table, false, error)
                                                          : CHANGELOG_OK;
}

/* The rows in its way may only be waiting to be deleted. */
static changelog_status create_with_room(target *copy, copied_table *table, const definition *part,
                                         const table_name *name, changelog_error *error)
{
    bool is_done = false;

    if (may_loosen(copy, table)) {
        CL_TRY(target_flush_all(copy, error));
        CL_TRY(partitions_loosen(copy, table, error));
        CL_TRY(tree_try_to_create(copy, table, part, name, &is_done, error));
        if (!is_done)
            CL_TRY(loosen(copy, table, true, error));
    }
    return is_done ? CHANGELOG_OK : tree_create(copy, table, part, name, error);
}

changelog_status partitions_create(target *copy, copied_table *leaf, const table_name *name,
                                   changelog_error *error)
{
    copied_table *table = table_of(leaf);
    CL_AUTO(cl_buffer) own_sql = name_in_sql(name->schema, name->name);
    CL_AUTO(cl_buffer) table_sql = place_in_sql(table);

    if (table->is_partitioned || leaf->skips) {
        CL_TRY(outline_await(&copy->known, copy->position, error));
        if (!tree_has_bounds(copy, leaf->base.id, table->base.id))
            return copy->known.covered >= copy->position || leaf->skips
                       ? CHANGELOG_OK
                       : cl_refuse(error,
                                   "the log does not have the bounds of \"%s\" yet; run "
                                   "changelog capture on it",
                                   name->name);
    }
    if (table->is_partitioned) {
        CL_TRY(create_with_room(copy, table, tree_outlined(copy, leaf->base.id), name, error));
    } else {
        CL_TRY(target_create_schema(copy, name->schema, error));
        CL_TRY(server_run(copy->db, error, "CREATE TABLE %s () INHERITS (%s)", own_sql.text,
                          table_sql.text));
    }
    tree_place_leaf(copy, leaf, name);
    leaf->is_emptied = true;
    return CHANGELOG_OK;
}
