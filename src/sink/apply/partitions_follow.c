#include "sink/apply/partitions.h"
#include "sink/apply/relations.h"
#include "sink/apply/tree.h"

static changelog_status is_free(target *copy, table_name name, bool *answer, changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = name_as_literal(name.schema, name.name);
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(copy->db, &found, error, "SELECT to_regclass(%s)", literal.text));
    *answer = PQgetisnull(found, 0, 0) && target_holder(copy, name.schema, name.name) == NULL;
    return CHANGELOG_OK;
}

/* The log says nothing when a leaf that it has never described is dropped or renamed. */
static changelog_status follow_unseen(target *copy, copied_table *table, changelog_error *error)
{
    for (leaf_entry *part = table->base.first_leaf; part != NULL; part = part->next_leaf) {
        copied_table *leaf = (copied_table *)part;
        const definition *now = tree_outlined(copy, part->id);
        CL_AUTO(table_name) taken = {0};
        bool may_move = false;

        if (part->layout.shape != NULL || leaf->place.name == NULL || part->may_have_rows)
            continue;
        if (!tree_has_bounds(copy, part->id, table->base.id))
            relation_doom(copy, leaf, NULL);
        else if (!table_name_is(&leaf->place, now->schema, now->name))
            CL_TRY(is_free(copy, (table_name){(char *)now->schema, (char *)now->name}, &may_move,
                           error));
        if (may_move)
            CL_TRY(relation_claim(copy, leaf, now->schema, now->name, &taken, error));
    }
    return relations_drop_doomed(copy, error);
}

changelog_status partitions_drop_unseen(target *copy, copied_table *table, table_name name,
                                        changelog_error *error)
{
    CL_AUTO(held_tree) tree = {copy, .table = table};

    if (table->place.name == NULL || target_has_filters(copy))
        return CHANGELOG_OK;
    CL_TRY(tree_read(&tree, error));
    for (int row = 0; row < tree.count; row++) {
        table_name held = tree_place(&tree, row, PART_SCHEMA);

        if (table_name_is(&held, name.schema, name.name))
            CL_TRY(tree_drop_if_empty(copy, held, tree_text(&tree, row, DETACHING), error));
    }
    return CHANGELOG_OK;
}

/* Nor does it when a table between the leaves and their root is renamed. Its leaves tell. */
static changelog_status follow_names_above(target *copy, copied_table *table, bool *is_done,
                                           changelog_error *error)
{
    CL_AUTO(held_tree) tree = {copy, .table = table};

    CL_TRY(tree_read(&tree, error));
    for (int row = 0; row < tree.count && *is_done; row++) {
        const struct held_part *part = &tree.parts[row];
        table_name held = tree_place(&tree, row, ABOVE_SCHEMA);
        bool may_move;

        if (!part->differs || part->wanted->uses == table->base.id ||
            target_holder(copy, held.schema, held.name) != NULL ||
            tree_outlined_by_name(copy, held))
            continue;

        table_name wanted = tree_place_above(copy, table, part->wanted);
        CL_AUTO(cl_buffer) from = name_in_sql(held.schema, held.name);
        CL_AUTO(cl_buffer) to = name_in_sql(NULL, wanted.name);
        CL_AUTO(cl_buffer) sql = {0};
        CL_TRY(is_free(copy, wanted, &may_move, error));
        text_format(&sql, "ALTER TABLE IF EXISTS %s RENAME TO %s", from.text, to.text);
        if (may_move && strcmp(held.schema, wanted.schema) == 0)
            CL_TRY(target_try(copy, text_string(&sql), is_done, error));
    }
    return CHANGELOG_OK;
}

static changelog_status follow_bounds(const held_tree *tree, bool *is_done, changelog_error *error)
{
    CL_AUTO(cl_buffer) sql = {0};
    CL_AUTO(cl_buffer) attaching = {0};

    for (int row = 0; row < tree->count; row++) {
        const definition *wanted = tree->parts[row].wanted;

        if (wanted == NULL || are_same_bounds(wanted->text, tree_text(tree, row, PART_BOUNDS)))
            continue;
        text_add(&sql, tree_text(tree, row, DETACHING));
        tree_add_attaching(tree, wanted, tree_place(tree, row, PART_SCHEMA), &attaching);
    }
    if (sql.size == 0)
        return CHANGELOG_OK;
    text_add(&sql, text_string(&attaching));
    return target_try(tree->copy, text_string(&sql), is_done, error);
}

static bool is_unseen_leaf(const held_tree *tree, const definition *part)
{
    const target *copy = tree->copy;
    const copied_table *known = (copied_table *)leaf_find(&copy->rules.leaves, part->id);

    return part->kind == DEFINES_TABLE && part->number && part->more[0] == '\0' &&
           tree_has_bounds(copy, part->id, tree->table->base.id) &&
           (known == NULL || (known->place.name == NULL && known->base.layout.shape == NULL)) &&
           target_holder(copy, part->schema, part->name) == NULL;
}

static changelog_status add_unseen(const held_tree *tree, bool *is_done, changelog_error *error)
{
    enum { MOST_CREATED_AT_ONCE = 200 }; /* each keeps a few locks */
    target *copy = tree->copy;
    const definitions *all = &copy->known.tables.records;
    int created = 0;

    for (const definition *part = all->all; part < all->all + all->count && *is_done; part++) {
        table_name name = {(char *)part->schema, (char *)part->name};

        if (!is_unseen_leaf(tree, part))
            continue;
        if (!tree_holds(tree, part)) {
            copy->links.are_current &= ++created < MOST_CREATED_AT_ONCE;
            if (created > MOST_CREATED_AT_ONCE)
                break;
            CL_TRY(tree_try_to_create(copy, tree->table, part, &name, is_done, error));
        }
        if (!*is_done)
            break;

        leaf_entry *leaf = effects_leaf(&copy->rules, part->id, tree->table->base.id);
        if (leaf->table != &tree->table->base)
            leaf_move(leaf, &tree->table->base);
        tree_place_leaf(copy, (copied_table *)leaf, &name);
    }
    return CHANGELOG_OK;
}

changelog_status partitions_follow(target *copy, copied_table *table, bool *is_done,
                                   changelog_error *error)
{
    CL_AUTO(held_tree) tree = {copy, .table = table};
    CL_AUTO(cl_buffer) literal = name_as_literal(table->place.schema, table->place.name);
    AUTO_RESULT *root = NULL;

    *is_done = true;
    CL_TRY(server_query(copy->db, &root, error,
                        "SELECT FROM pg_partitioned_table WHERE partrelid = to_regclass(%s)",
                        literal.text));
    if (PQntuples(root) == 0 || copy->rules.leaves_are_tables)
        return CHANGELOG_OK;
    CL_TRY(follow_unseen(copy, table, error));
    CL_TRY(follow_names_above(copy, table, is_done, error));
    CL_TRY(tree_attach_all(copy, table, error));
    CL_TRY(tree_read(&tree, error));
    for (int row = 0; row < tree.count; row++)
        if (tree.parts[row].wanted == NULL && !result_flag(tree.rows, row, PART_IS_LEAF))
            CL_TRY(tree_drop_if_empty(copy, tree_place(&tree, row, PART_SCHEMA),
                                      tree_text(&tree, row, DETACHING), error));
    if (*is_done)
        CL_TRY(follow_bounds(&tree, is_done, error));
    return target_has_filters(copy) ? CHANGELOG_OK : add_unseen(&tree, is_done, error);
}
