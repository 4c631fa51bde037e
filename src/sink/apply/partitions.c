#include "sink/apply/partitions.h"

#include <stdlib.h>

#include "sink/apply/relations.h"

enum { PART_SCHEMA, PART_NAME, ABOVE_SCHEMA, ABOVE_NAME, PART_BOUNDS, PART_IS_LEAF, DETACHING };

static const char tree_query[] =
    "SELECT cn.nspname, c.relname, pn.nspname, p.relname, pg_get_expr(c.relpartbound, 0), isleaf, "
    " format('ALTER TABLE %s DETACH PARTITION %s; ', parentrelid, relid) "
    "FROM tree JOIN pg_class AS c ON c.oid = relid JOIN pg_class AS p ON p.oid = parentrelid "
    " JOIN pg_namespace AS cn ON cn.oid = c.relnamespace "
    " JOIN pg_namespace AS pn ON pn.oid = p.relnamespace WHERE level > 0 ORDER BY level DESC";

/* The target's partitions of one table, the lowest first, and what the outline has for each. */
typedef struct held_tree {
    target *copy;
    copied_table *table;
    PGresult *rows;
    struct held_part {
        copied_table *leaf; /* or NULL */
        const definition *wanted;
        bool is_loose; /* it is to be detached, and attached again */
    } * parts;
    int count;
} held_tree;

static void held_tree_free(held_tree *tree)
{
    PQclear(tree->rows);
    free(tree->parts);
}

static const definition *outlined(const target *copy, uint32_t id)
{
    return definitions_find(&copy->known.tables.records, id);
}

/* Whether the source's latest look has the partition under this table. */
static bool has_bounds(const target *copy, uint32_t id, uint32_t table_id)
{
    const definition *part = outlined(copy, id);

    return part != NULL && part->uses != 0 &&
           (part->uses == table_id || has_bounds(copy, part->uses, table_id));
}

static table_name place_above(const target *copy, const copied_table *table, const definition *part)
{
    const definition *above = outlined(copy, part->uses);

    return part->uses == table->base.id ? table->place
                                        : (table_name){(char *)above->schema, (char *)above->name};
}

static changelog_status create_partition(target *copy, const copied_table *table,
                                         const definition *part, const table_name *name,
                                         changelog_error *error);

/* Creates the partitioned tables between the partition and its table that the target lacks. */
static changelog_status create_above(target *copy, const copied_table *table,
                                     const definition *part, changelog_error *error)
{
    const definition *above = outlined(copy, part->uses);
    table_name place = place_above(copy, table, part);
    CL_AUTO(cl_buffer) literal = name_as_literal(place.schema, place.name);
    AUTO_RESULT *found = NULL;

    if (part->uses == table->base.id)
        return CHANGELOG_OK;
    CL_TRY(server_query(copy->db, &found, error, "SELECT to_regclass(%s)", literal.text));
    if (!PQgetisnull(found, 0, 0))
        return CHANGELOG_OK;
    if (strcmp(above->more, KEY_WITH_EXPRESSION) == 0)
        return cl_refuse(error,
                         "the target lacks \"%s\", which is partitioned by an expression; "
                         "create it there as in the source",
                         above->name);
    return create_partition(copy, table, above, &place, error);
}

static changelog_status create_partition(target *copy, const copied_table *table,
                                         const definition *part, const table_name *name,
                                         changelog_error *error)
{
    table_name above = place_above(copy, table, part);
    CL_AUTO(cl_buffer) own_sql = name_in_sql(name->schema, name->name);
    CL_AUTO(cl_buffer) above_sql = name_in_sql(above.schema, above.name);

    CL_TRY(create_above(copy, table, part, error));
    CL_TRY(target_create_schema(copy, name->schema, error));
    return target_alter(copy, NULL, error, "CREATE TABLE %s PARTITION OF %s %s%s%s", own_sql.text,
                        above_sql.text, part->text, part->more[0] ? " PARTITION BY " : "",
                        part->more);
}

/* The server quotes a number or not, by its type, and the target's type may be wider. */
static bool are_same_bounds(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "'");
        b += strspn(b, "'");
        if (*a != *b || *a == '\0')
            return *a == *b;
    }
}

static bool is_default(const definition *part)
{
    return strcmp(part->text, "DEFAULT") == 0;
}

static const char *held_text(const held_tree *tree, int row, int column)
{
    return PQgetvalue(tree->rows, row, column);
}

/* The log may not have shown it yet, and never shows the rows of a partitioned one. */
static const definition *outlined_by_name(const held_tree *tree, int row)
{
    const definitions *tables = &tree->copy->known.tables.records;

    for (const definition *each = tables->all; each < tables->all + tables->count; each++)
        if (strcmp(each->name, held_text(tree, row, PART_NAME)) == 0 &&
            strcmp(each->schema, held_text(tree, row, PART_SCHEMA)) == 0)
            return each;
    return NULL;
}

static struct held_part part_at(const held_tree *tree, int row)
{
    const target *copy = tree->copy;
    copied_table *leaf =
        target_holder(copy, held_text(tree, row, PART_SCHEMA), held_text(tree, row, PART_NAME));
    const definition *wanted = leaf ? outlined(copy, leaf->base.id) : outlined_by_name(tree, row);

    if (wanted == NULL || !has_bounds(copy, wanted->id, tree->table->base.id))
        return (struct held_part){.leaf = leaf};

    table_name above = place_above(copy, tree->table, wanted);
    return (struct held_part){leaf, wanted,
                              !are_same_bounds(wanted->text, held_text(tree, row, PART_BOUNDS)) ||
                                  !table_name_is(&above, held_text(tree, row, ABOVE_SCHEMA),
                                                 held_text(tree, row, ABOVE_NAME))};
}

static changelog_status read_tree(held_tree *tree, changelog_error *error)
{
    const table_name *place = &tree->table->place;
    CL_AUTO(cl_buffer) literal = name_as_literal(place->schema, place->name);

    CL_TRY(server_query(tree->copy->db, &tree->rows, error,
                        "WITH tree AS (SELECT * FROM pg_partition_tree(to_regclass(%s))) %s",
                        literal.text, tree_query));
    tree->count = PQntuples(tree->rows);
    tree->parts = allocated(calloc((size_t)tree->count + 1, sizeof(*tree->parts)));
    for (int row = 0; row < tree->count; row++)
        tree->parts[row] = part_at(tree, row);
    return CHANGELOG_OK;
}

static cl_buffer held_name(const held_tree *tree, int row)
{
    return name_in_sql(held_text(tree, row, PART_SCHEMA), held_text(tree, row, PART_NAME));
}

static void add_attaching(const held_tree *tree, int row, cl_buffer *sql)
{
    const definition *part = tree->parts[row].wanted;
    table_name above = place_above(tree->copy, tree->table, part);
    CL_AUTO(cl_buffer) above_sql = name_in_sql(above.schema, above.name);
    CL_AUTO(cl_buffer) name = held_name(tree, row);

    text_format(sql, "ALTER TABLE %s ATTACH PARTITION %s %s; ", above_sql.text, name.text,
                part->text);
}

/* The server gives the condition for some bounds only of a partition that has them. */
static changelog_status delete_misfits(const held_tree *tree, int row, changelog_error *error)
{
    target *copy = tree->copy;
    copied_table *leaf = tree->parts[row].leaf;
    table_name trial = {leaf->place.schema, "changelog_bounds"};
    CL_AUTO(cl_buffer) literal = name_as_literal(trial.schema, trial.name);
    CL_AUTO(cl_buffer) name = place_in_sql(leaf);
    AUTO_RESULT *condition = NULL;
    AUTO_RESULT *deleted = NULL;

    CL_TRY(server_run(copy->db, error, "SAVEPOINT bounds"));
    CL_TRY(create_partition(copy, tree->table, tree->parts[row].wanted, &trial, error));
    CL_TRY(server_query(copy->db, &condition, error,
                        "SELECT coalesce(pg_get_partition_constraintdef(%s::regclass), 'true')",
                        literal.text));
    CL_TRY(server_query(copy->db, &deleted, error,
                        "ROLLBACK TO bounds; RELEASE bounds; DELETE FROM %s WHERE NOT (%s)",
                        name.text, PQgetvalue(condition, 0, 0)));
    leaf->rows_gone_early += strtoll(PQcmdTuples(deleted), NULL, 10);
    target_touch(copy, leaf, false);
    return CHANGELOG_OK;
}

static changelog_status attach_loose(const held_tree *tree, bool defaults, changelog_error *error)
{
    for (int row = tree->count - 1; row >= 0; row--) {
        const struct held_part *part = &tree->parts[row];
        CL_AUTO(cl_buffer) sql = {0};

        if (!part->is_loose || is_default(part->wanted) != defaults)
            continue;
        CL_TRY(create_above(tree->copy, tree->table, part->wanted, error));
        if (part->leaf != NULL && result_flag(tree->rows, row, PART_IS_LEAF))
            CL_TRY(delete_misfits(tree, row, error));
        add_attaching(tree, row, &sql);
        CL_TRY(target_alter(tree->copy, NULL, error, "%s", text_string(&sql)));
    }
    return CHANGELOG_OK;
}

static changelog_status drop_if_childless(const held_tree *tree, int row, changelog_error *error)
{
    CL_AUTO(cl_buffer) name = held_name(tree, row);
    CL_AUTO(cl_buffer) literal = sql_literal(name.text);
    AUTO_RESULT *children = NULL;

    CL_TRY(server_query(tree->copy->db, &children, error,
                        "SELECT FROM pg_inherits WHERE inhparent = %s::regclass", literal.text));
    if (PQntuples(children) > 0)
        return CHANGELOG_OK;
    return target_alter(tree->copy, NULL, error, "%sDROP TABLE %s", held_text(tree, row, DETACHING),
                        name.text);
}

/* A leaf that the outline lacks can leave early once it skips to its drop or detach. */
static changelog_status make_way(held_tree *tree, bool adds_one, changelog_error *error)
{
    bool has_news = adds_one;

    for (int row = 0; row < tree->count; row++)
        has_news |= tree->parts[row].is_loose;
    for (int row = 0; row < tree->count && has_news; row++) {
        struct held_part *part = &tree->parts[row];

        part->is_loose |= part->wanted != NULL && is_default(part->wanted);
        if (part->is_loose)
            CL_TRY(target_alter(tree->copy, NULL, error, "%s", held_text(tree, row, DETACHING)));
        else if (part->wanted == NULL && part->leaf != NULL && part->leaf->skips)
            CL_TRY(relation_detach(tree->copy, part->leaf, error));
        else if (part->wanted == NULL && !result_flag(tree->rows, row, PART_IS_LEAF))
            CL_TRY(drop_if_childless(tree, row, error));
    }
    return CHANGELOG_OK;
}

/* Those that the log has never described are empty, and so can be made anew under a new name. */
static changelog_status drop_unseen(target *copy, copied_table *table, changelog_error *error)
{
    for (leaf_entry *part = table->base.first_leaf; part != NULL; part = part->next_leaf) {
        copied_table *leaf = (copied_table *)part;
        const definition *now = outlined(copy, part->id);

        if (part->layout.shape == NULL && leaf->place.name != NULL && !part->may_have_rows &&
            (!has_bounds(copy, part->id, table->base.id) ||
             !table_name_is(&leaf->place, now->schema, now->name)))
            relation_doom(copy, leaf, NULL);
    }
    return relations_drop_doomed(copy, error);
}

/* A new partition, if there is one, is created while those in its way are detached. */
static changelog_status rearrange(target *copy, copied_table *table, const definition *added,
                                  const table_name *name, changelog_error *error)
{
    CL_AUTO(held_tree) tree = {copy, .table = table};

    table->is_rearranged = true;
    CL_TRY(target_flush_all(copy, error));
    CL_TRY(outline_await_repairs(&copy->known, 0, &copy->hold_until, error));
    CL_TRY(drop_unseen(copy, table, error));
    CL_TRY(read_tree(&tree, error));
    CL_TRY(make_way(&tree, added != NULL, error));
    if (added != NULL && !is_default(added))
        CL_TRY(create_partition(copy, table, added, name, error));
    CL_TRY(attach_loose(&tree, false, error));
    if (added != NULL && is_default(added))
        CL_TRY(create_partition(copy, table, added, name, error));
    return attach_loose(&tree, true, error);
}

/* Rows from after the outline may need other bounds than it has. */
static bool may_rearrange(const target *copy, const copied_table *table)
{
    return id_list_has(&copy->misfits, table->base.id) && copy->known.covered >= copy->position;
}

changelog_status partitions_make_fit(target *copy, copied_table *table, changelog_error *error)
{
    if (table->is_rearranged || !table->is_partitioned || !may_rearrange(copy, table))
        return CHANGELOG_OK;
    return rearrange(copy, table, NULL, NULL, error);
}

static void place_leaf(target *copy, copied_table *leaf, const table_name *name)
{
    table_name_set(&leaf->place, name->schema, name->name);
    leaf->parent = table_of(leaf)->base.id;
    target_touch(copy, leaf, true);
}

changelog_status partitions_create(target *copy, copied_table *leaf, const table_name *name,
                                   changelog_error *error)
{
    copied_table *table = table_of(leaf);
    CL_AUTO(cl_buffer) own_sql = name_in_sql(name->schema, name->name);
    CL_AUTO(cl_buffer) table_sql = place_in_sql(table);

    if (table->is_partitioned || leaf->skips) {
        CL_TRY(outline_await(&copy->known, copy->position, error));
        if (!has_bounds(copy, leaf->base.id, table->base.id))
            return copy->known.covered >= copy->position || leaf->skips
                       ? CHANGELOG_OK
                       : cl_refuse(error,
                                   "the log does not have the bounds of \"%s\" yet; run "
                                   "changelog capture on it",
                                   name->name);
    }
    if (!table->is_partitioned) {
        CL_TRY(target_create_schema(copy, name->schema, error));
        CL_TRY(server_run(copy->db, error, "CREATE TABLE %s () INHERITS (%s)", own_sql.text,
                          table_sql.text));
    } else if (may_rearrange(copy, table)) {
        CL_TRY(rearrange(copy, table, outlined(copy, leaf->base.id), name, error));
    } else {
        CL_TRY(create_partition(copy, table, outlined(copy, leaf->base.id), name, error));
    }
    place_leaf(copy, leaf, name);
    leaf->is_emptied = true;
    return CHANGELOG_OK;
}

/* A partition that only has another parent stays, since that may just have been renamed. */
static changelog_status follow_bounds(const held_tree *tree, bool *is_done, changelog_error *error)
{
    CL_AUTO(cl_buffer) sql = {0};
    CL_AUTO(cl_buffer) attaching = {0};

    for (int row = 0; row < tree->count; row++) {
        const definition *wanted = tree->parts[row].wanted;

        if (wanted == NULL || are_same_bounds(wanted->text, held_text(tree, row, PART_BOUNDS)))
            continue;
        text_add(&sql, held_text(tree, row, DETACHING));
        add_attaching(tree, row, &attaching);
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
           has_bounds(copy, part->id, tree->table->base.id) &&
           (known == NULL || (table_of(known) == tree->table && known->place.name == NULL &&
                              known->base.layout.shape == NULL)) &&
           target_holder(copy, part->schema, part->name) == NULL;
}

static bool is_held(const held_tree *tree, const definition *part)
{
    for (int row = 0; row < tree->count; row++)
        if (tree->parts[row].wanted == part)
            return true;
    return false;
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
        if (!is_held(tree, part)) {
            copy->links.are_current &= ++created < MOST_CREATED_AT_ONCE;
            if (created > MOST_CREATED_AT_ONCE)
                break;
            CL_TRY(target_begin_trial(copy, error));
            CL_TRY(target_end_trial(copy, create_partition(copy, tree->table, part, &name, error),
                                    is_done, error));
        }
        if (*is_done)
            place_leaf(copy,
                       (copied_table *)effects_leaf(&copy->rules, part->id, tree->table->base.id),
                       &name);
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
    if (PQntuples(root) == 0)
        return CHANGELOG_OK;
    CL_TRY(drop_unseen(copy, table, error));
    CL_TRY(read_tree(&tree, error));
    CL_TRY(follow_bounds(&tree, is_done, error));
    /* The filters go by descriptions. */
    if (copy->selection.tables != NULL || copy->selection.exclude_tables != NULL ||
        copy->rules.leaves_are_tables)
        return CHANGELOG_OK;
    return add_unseen(&tree, is_done, error);
}
