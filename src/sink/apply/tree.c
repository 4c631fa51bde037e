#include "sink/apply/tree.h"

#include <stdlib.h>

static const char tree_query[] =
    "SELECT cn.nspname, c.relname, pn.nspname, p.relname, pg_get_expr(c.relpartbound, 0), isleaf, "
    " format('ALTER TABLE %s DETACH PARTITION %s; ', parentrelid, relid) "
    "FROM tree JOIN pg_class AS c ON c.oid = relid JOIN pg_class AS p ON p.oid = parentrelid "
    " JOIN pg_namespace AS cn ON cn.oid = c.relnamespace "
    " JOIN pg_namespace AS pn ON pn.oid = p.relnamespace WHERE level > 0 ORDER BY level DESC";

void held_tree_free(held_tree *tree)
{
    PQclear(tree->rows);
    free(tree->parts);
}

const definition *tree_outlined(const target *copy, uint32_t id)
{
    return definitions_find(&copy->known.tables.records, id);
}

bool tree_has_bounds(const target *copy, uint32_t id, uint32_t table_id)
{
    const definition *part = tree_outlined(copy, id);

    return part != NULL && part->uses != 0 &&
           (part->uses == table_id || tree_has_bounds(copy, part->uses, table_id));
}

table_name tree_place_above(const target *copy, const copied_table *table, const definition *part)
{
    const definition *above = tree_outlined(copy, part->uses);

    return part->uses == table->base.id ? table->place
                                        : (table_name){(char *)above->schema, (char *)above->name};
}

/* Creates the partitioned tables between the partition and its table that the target lacks. */
static changelog_status create_above(target *copy, const copied_table *table,
                                     const definition *part, changelog_error *error)
{
    const definition *above = tree_outlined(copy, part->uses);
    table_name place = tree_place_above(copy, table, part);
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
    return tree_create(copy, table, above, &place, error);
}

changelog_status tree_create(target *copy, const copied_table *table, const definition *part,
                             const table_name *name, changelog_error *error)
{
    table_name above = tree_place_above(copy, table, part);
    CL_AUTO(cl_buffer) own_sql = name_in_sql(name->schema, name->name);
    CL_AUTO(cl_buffer) above_sql = name_in_sql(above.schema, above.name);

    CL_TRY(create_above(copy, table, part, error));
    CL_TRY(target_create_schema(copy, name->schema, error));
    return target_alter(copy, NULL, error, "CREATE TABLE %s PARTITION OF %s %s%s%s", own_sql.text,
                        above_sql.text, part->text, part->more[0] ? " PARTITION BY " : "",
                        part->more);
}

bool are_same_bounds(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "'");
        b += strspn(b, "'");
        if (*a != *b || *a == '\0')
            return *a == *b;
    }
}

bool is_default_partition(const definition *part)
{
    return strcmp(part->text, "DEFAULT") == 0;
}

const char *tree_text(const held_tree *tree, int row, int column)
{
    return PQgetvalue(tree->rows, row, column);
}

table_name tree_place(const held_tree *tree, int row, int schema)
{
    return (table_name){PQgetvalue(tree->rows, row, schema),
                        PQgetvalue(tree->rows, row, schema + 1)};
}

const definition *tree_outlined_by_name(const target *copy, table_name name)
{
    const definitions *tables = &copy->known.tables.records;

    for (const definition *each = tables->all; each < tables->all + tables->count; each++)
        if (table_name_is(&name, each->schema, each->name))
            return each;
    return NULL;
}

/* The log may not have shown it yet, and never shows the rows of a partitioned one. */
static struct held_part part_at(const held_tree *tree, int row)
{
    const target *copy = tree->copy;
    copied_table *leaf =
        target_holder(copy, tree_text(tree, row, PART_SCHEMA), tree_text(tree, row, PART_NAME));
    const definition *wanted =
        leaf ? tree_outlined(copy, leaf->base.id)
             : tree_outlined_by_name(copy, tree_place(tree, row, PART_SCHEMA));

    if (wanted == NULL || !tree_has_bounds(copy, wanted->id, tree->table->base.id))
        return (struct held_part){.leaf = leaf};

    table_name above = tree_place_above(copy, tree->table, wanted);
    return (struct held_part){leaf, wanted,
                              !are_same_bounds(wanted->text, tree_text(tree, row, PART_BOUNDS)) ||
                                  !table_name_is(&above, tree_text(tree, row, ABOVE_SCHEMA),
                                                 tree_text(tree, row, ABOVE_NAME))};
}

changelog_status tree_read(held_tree *tree, changelog_error *error)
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

bool tree_holds(const held_tree *tree, const definition *part)
{
    for (int row = 0; row < tree->count; row++)
        if (tree->parts[row].wanted == part)
            return true;
    return false;
}

void tree_add_attaching(const held_tree *tree, const definition *part, table_name place,
                        cl_buffer *sql)
{
    table_name above = tree_place_above(tree->copy, tree->table, part);
    CL_AUTO(cl_buffer) above_sql = name_in_sql(above.schema, above.name);
    CL_AUTO(cl_buffer) name = name_in_sql(place.schema, place.name);

    text_format(sql, "ALTER TABLE %s ATTACH PARTITION %s %s; ", above_sql.text, name.text,
                part->text);
}

/* The relation that should be this partition, if apply has one. Otherwise the name is NULL. */
static table_name place_of(const held_tree *tree, const definition *part)
{
    const target *copy = tree->copy;
    const copied_table *leaf = (copied_table *)leaf_find(&copy->rules.leaves, part->id);

    if (leaf != NULL && leaf->place.name != NULL)
        return leaf->parent == tree->table->base.id ? leaf->place : (table_name){0};
    if ((part->more[0] == '\0' && !id_list_has(&copy->loose, part->id)) ||
        target_holder(copy, part->schema, part->name) != NULL)
        return (table_name){0};
    return (table_name){(char *)part->schema, (char *)part->name};
}

changelog_status tree_drop_if_empty(target *copy, table_name place, const char *detaching,
                                    changelog_error *error)
{
    CL_AUTO(cl_buffer) name = name_in_sql(place.schema, place.name);
    CL_AUTO(cl_buffer) literal = sql_literal(name.text);
    AUTO_RESULT *contents = NULL;

    CL_TRY(server_query(copy->db, &contents, error,
                        "SELECT FROM pg_inherits WHERE inhparent = %s::regclass "
                        "UNION ALL SELECT FROM %s LIMIT 1",
                        literal.text, name.text));
    if (PQntuples(contents) > 0 || target_holder(copy, place.schema, place.name) != NULL)
        return CHANGELOG_OK;
    return target_alter(copy, NULL, error, "%sDROP TABLE %s", detaching, name.text);
}

/* It may be under a partitioned table that has left the tree without it, as far as the log says. */
static changelog_status attach_if_apart(const held_tree *tree, const definition *part,
                                        changelog_error *error)
{
    target *copy = tree->copy;
    table_name place = place_of(tree, part);
    CL_AUTO(cl_buffer) sql = {0};
    AUTO_RESULT *apart = NULL;

    if (place.name == NULL)
        return CHANGELOG_OK;

    CL_AUTO(cl_buffer) literal = name_as_literal(place.schema, place.name);
    CL_AUTO(cl_buffer) root = name_as_literal(tree->table->place.schema, tree->table->place.name);
    CL_TRY(server_query(copy->db, &apart, error,
                        "SELECT nspname, p.relname, 'ALTER TABLE ' || inhparent::regclass || "
                        " ' DETACH PARTITION ' || inhrelid::regclass FROM pg_class AS c "
                        "LEFT JOIN pg_inherits ON inhrelid = c.oid "
                        "LEFT JOIN pg_class AS p ON p.oid = inhparent "
                        "LEFT JOIN pg_namespace AS n ON n.oid = p.relnamespace "
                        "WHERE c.oid = to_regclass(%s) AND c.relkind = '%c' "
                        "AND pg_partition_root(c.oid) IS DISTINCT FROM %s::regclass",
                        literal.text, part->more[0] ? 'p' : 'r', root.text));
    if (PQntuples(apart) == 0)
        return CHANGELOG_OK;
    if (!PQgetisnull(apart, 0, 0)) {
        CL_TRY(target_alter(copy, NULL, error, "%s", PQgetvalue(apart, 0, 2)));
        CL_TRY(tree_drop_if_empty(
            copy, (table_name){PQgetvalue(apart, 0, 0), PQgetvalue(apart, 0, 1)}, "", error));
    }
    CL_TRY(create_above(copy, tree->table, part, error));
    tree_add_attaching(tree, part, place, &sql);
    return target_alter(copy, NULL, error, "%s", text_string(&sql));
}

/* A default partition comes last, or each of the others would read it through. */
changelog_status tree_attach_all(target *copy, copied_table *table, changelog_error *error)
{
    const definitions *all = &copy->known.tables.records;
    CL_AUTO(held_tree) tree = {copy, .table = table};

    CL_TRY(tree_read(&tree, error));
    for (int defaults = 0; defaults < 2; defaults++)
        for (const definition *part = all->all; part < all->all + all->count; part++)
            if (part->kind == DEFINES_TABLE && is_default_partition(part) == defaults &&
                tree_has_bounds(copy, part->id, table->base.id) && !tree_holds(&tree, part))
                CL_TRY(attach_if_apart(&tree, part, error));
    return CHANGELOG_OK;
}

changelog_status tree_try_to_create(target *copy, const copied_table *table, const definition *part,
                                    const table_name *name, bool *is_done, changelog_error *error)
{
    CL_TRY(target_begin_trial(copy, error));
    return target_end_trial(copy, tree_create(copy, table, part, name, error), is_done, error);
}

void tree_place_leaf(target *copy, copied_table *leaf, const table_name *name)
{
    table_name_set(&leaf->place, name->schema, name->name);
    leaf->parent = table_of(leaf)->base.id;
    target_touch(copy, leaf, true);
}
