#include "sink/apply/relations.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/program/units.h"
#include "sink/apply/links.h"
#include "sink/apply/names.h"
#include "sink/apply/types.h"
#include "state/description.h"

enum {
    FOUND_KIND,
    FOUND_PARENT,
    FOUND_IN_PARTITIONED,
    FOUND_ROOT_SCHEMA,
    FOUND_ROOT_NAME,
    FOUND_RELATIVES
};

static short_text displaced_name(const copied_table *entry)
{
    short_text name;

    snprintf(name.text, sizeof(name.text), "changelog_displaced_%" PRIu32, entry->base.id);
    return name;
}

bool relation_is_displaced(const copied_table *entry)
{
    return entry->place.name != NULL && strcmp(entry->place.name, displaced_name(entry).text) == 0;
}

/* No row if there is none. */
static changelog_status look_up(target *copy, const table_name *place, PGresult **found,
                                changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = name_as_literal(place->schema, place->name);

    CL_TRY(server_query(
        copy->db, found, error,
        "SELECT c.relkind, inhparent::regclass, c.relispartition, nspname, r.relname, "
        " c.relkind = 'r' AND NOT c.relispartition AND (c.relhassubclass OR inhparent IS NOT NULL) "
        "FROM pg_class AS c LEFT JOIN pg_inherits ON inhrelid = c.oid AND inhseqno = 1 "
        "LEFT JOIN pg_class AS r ON r.oid = coalesce(pg_partition_root(c.oid), inhparent) "
        "LEFT JOIN pg_namespace AS n ON n.oid = r.relnamespace WHERE c.oid = to_regclass(%s)",
        literal.text));
    if (PQntuples(*found) == 0 || strchr("rp", PQgetvalue(*found, 0, FOUND_KIND)[0]) != NULL)
        return CHANGELOG_OK;
    return cl_refuse(error, "in the target, \"%s\" is not a table; drop or rename it there",
                     place->name);
}

static changelog_status give_name(target *copy, copied_table *entry, const char *name,
                                  changelog_error *error)
{
    CL_AUTO(cl_buffer) from = place_in_sql(entry);
    CL_AUTO(cl_buffer) to = name_in_sql(NULL, name);

    if (strcmp(entry->place.name, name) == 0)
        return CHANGELOG_OK;
    CL_TRY(target_alter(copy, entry, error, "ALTER TABLE IF EXISTS %s RENAME TO %s", from.text,
                        to.text));
    table_name_set(&entry->place, entry->place.schema, name);
    return CHANGELOG_OK;
}

static changelog_status move(target *copy, copied_table *entry, const table_name *to,
                             changelog_error *error)
{
    if (strcmp(entry->place.schema, to->schema) != 0) {
        CL_TRY(give_name(copy, entry, displaced_name(entry).text, error));
        CL_TRY(target_create_schema(copy, to->schema, error));
        CL_TRY(names_prepare_move(copy, &entry->place, to->schema, error));

        CL_AUTO(cl_buffer) from = place_in_sql(entry);
        CL_AUTO(cl_buffer) schema = name_in_sql(NULL, to->schema);
        CL_TRY(target_alter(copy, entry, error, "ALTER TABLE %s SET SCHEMA %s", from.text,
                            schema.text));
        table_name_set(&entry->place, to->schema, entry->place.name);
    }
    return give_name(copy, entry, to->name, error);
}

static changelog_status detach(target *copy, copied_table *leaf, const PGresult *found,
                               changelog_error *error)
{
    CL_AUTO(cl_buffer) name = place_in_sql(leaf);

    leaf->parent = 0;
    leaf->has_relatives = false;
    target_touch(copy, leaf, true);
    if (PQntuples(found) == 0 || PQgetisnull(found, 0, FOUND_PARENT))
        return CHANGELOG_OK;

    const char *parent = PQgetvalue(found, 0, FOUND_PARENT);
    if (result_flag(found, 0, FOUND_IN_PARTITIONED))
        return target_alter(copy, leaf, error, "ALTER TABLE %s DETACH PARTITION %s", parent,
                            name.text);
    return target_alter(copy, leaf, error, "ALTER TABLE %s NO INHERIT %s", name.text, parent);
}

static doomed_table *doomed_at(const target *copy, size_t index)
{
    return index < copy->doomed.size / sizeof(doomed_table)
               ? (doomed_table *)copy->doomed.data + index
               : NULL;
}

void relation_doom(target *copy, copied_table *entry, const changelog_table *shape)
{
    doomed_table doomed = {table_of(entry)->base.id, entry->place, entry->columns, shape,
                           entry->parent != 0 && shape == NULL && entry->base.layout.shape == NULL};

    target_discard_rows(copy, entry);
    target_touch(copy, entry, true);
    entry->is_ready = false;
    if (entry->place.name == NULL)
        return;
    changelog_table_retain(shape);
    text_add_bytes(&copy->doomed, (const char *)&doomed, sizeof(doomed));
    entry->place = (table_name){0};
    entry->columns = (definitions){0};
    entry->parent = 0;
}

/*
 * A foreign key to a partitioned table depends on each partition, until that is detached. That
 * checks the partition's rows against those that refer to them, which may be dropped with it.
 */
static changelog_status let_go(target *copy, const char *literals, changelog_error *error)
{
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(copy->db, &found, error,
                        "SELECT string_agg(format('DELETE FROM %%s; ALTER TABLE %%s DETACH "
                        " PARTITION %%1$s', inhrelid::regclass, inhparent::regclass), '; ') "
                        "FROM pg_inherits, (SELECT ARRAY[%s]::oid[]) AS d (doomed) "
                        "WHERE inhrelid = ANY (doomed) AND EXISTS (SELECT FROM pg_constraint "
                        " WHERE confrelid = inhrelid AND conparentid <> 0 "
                        " AND pg_partition_root(confrelid) <> ALL (array_remove(doomed, NULL)) "
                        " AND (SELECT relispartition FROM pg_class WHERE oid = confrelid))",
                        literals));
    if (!PQgetisnull(found, 0, 0))
        CL_TRY(target_alter(copy, NULL, error, "%s", PQgetvalue(found, 0, 0)));
    return links_release_children(copy, literals, error);
}

/*
 * The log drops a partitioned table that has become a partition. It stays if it has leaves of which
 * the log has not said the same. A table that is a partition only in the target is detached.
 */
static changelog_status spare_leaves(target *copy, doomed_table *doomed, changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = name_as_literal(doomed->place.schema, doomed->place.name);
    AUTO_RESULT *leaves = NULL;
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(copy->db, &leaves, error,
                        "SELECT nspname, relname FROM pg_partition_tree(to_regclass(%s)) "
                        "JOIN pg_class AS c ON c.oid = relid "
                        "JOIN pg_namespace AS n ON n.oid = relnamespace WHERE level > 0",
                        literal.text));
    for (int row = 0; row < PQntuples(leaves); row++) {
        copied_table *leaf =
            target_holder(copy, PQgetvalue(leaves, row, 0), PQgetvalue(leaves, row, 1));

        if (leaf != NULL && leaf != table_of(leaf)) {
            table_name_free(&doomed->place);
            copy->links.are_current = false;
        } else if (leaf != NULL) {
            CL_TRY(look_up(copy, &leaf->place, &found, error));
            CL_TRY(detach(copy, leaf, found, error));
        }
    }
    return CHANGELOG_OK;
}

/* Tables that refer to each other can go only together, but alone they tell which one is held. */
static changelog_status drop(target *copy, size_t first, size_t count, changelog_error *error)
{
    const doomed_table *blamed = NULL;
    CL_AUTO(cl_buffer) names = {0};
    CL_AUTO(cl_buffer) literals = {0};

    for (size_t i = first; i < first + count; i++) {
        if (doomed_at(copy, i)->place.name != NULL)
            CL_TRY(spare_leaves(copy, doomed_at(copy, i), error));
        if (doomed_at(copy, i)->place.name == NULL)
            continue;
        blamed = doomed_at(copy, i);

        CL_AUTO(cl_buffer) name = name_in_sql(blamed->place.schema, blamed->place.name);
        CL_AUTO(cl_buffer) literal = sql_literal(name.text);
        text_format(&literals, "%sto_regclass(%s)", names.size > 0 ? ", " : "", literal.text);
        text_format(&names, "%s%s", names.size > 0 ? ", " : "", name.text);
    }
    if (blamed == NULL)
        return CHANGELOG_OK;

    changelog_status status = let_go(copy, text_string(&literals), error);
    if (status == CHANGELOG_OK)
        status = target_alter(copy, NULL, error, "DROP TABLE IF EXISTS %s", text_string(&names));
    return target_blame(copy, status, blamed->table_id, blamed->place.schema, blamed->place.name);
}

changelog_status relations_drop_doomed(target *copy, changelog_error *error)
{
    size_t count = copy->doomed.size / sizeof(doomed_table);
    bool is_careful = false;

    for (size_t i = 0; i < count; i++)
        is_careful |= id_list_has(&copy->careful, doomed_at(copy, i)->table_id);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               (!is_careful || doomed_at(copy, end)->table_id == doomed_at(copy, first)->table_id))
            end++;
        CL_TRY(drop(copy, first, end - first, error));
    }
    for (size_t i = 0; i < count; i++)
        doomed_table_free(doomed_at(copy, i));
    copy->has_dropped |= count > 0;
    copy->links.are_current &= count == 0;
    copy->doomed.size = 0;
    return CHANGELOG_OK;
}

/* They are known by their names alone, since their ids are another table's. */
static void take_columns(copied_table *entry, const definitions *others)
{
    CL_AUTO(cl_buffer) columns = {0};

    for (size_t i = 0; i < others->count; i++) {
        definition column = others->all[i];

        column.id = 0;
        definition_write(&columns, &column);
    }
    definitions_load(&entry->columns, cl_buffer_span(&columns));
}

static void inherit(target *copy, copied_table *entry, doomed_table *doomed)
{
    take_columns(entry, &doomed->columns);
    if (entry->base.layout.shape != NULL && doomed->shape != NULL) {
        former_shape_free(&copy->former);
        copy->former = (former_shape){changelog_table_retain(doomed->shape), NULL, true};
    }

    /* The empty partitions stay too, and are found again by their names. */
    doomed_table *other;
    for (size_t i = 0; (other = doomed_at(copy, i)) != NULL; i++)
        if (other->is_unseen && other->table_id == doomed->table_id && !doomed->is_unseen &&
            entry == table_of(entry))
            doomed_table_free(other);
    doomed_table_free(doomed);
}

static changelog_status displace(target *copy, copied_table *holder, changelog_error *error)
{
    holder->named_at = copy->position;
    copy->has_displaced = true;
    return give_name(copy, holder, displaced_name(holder).text, error);
}

/* The relation at `place` need not be the entry's yet. The rename touches nothing else of it. */
static changelog_status try_to_displace(target *copy, const copied_table *entry,
                                        const table_name *place, bool *is_done,
                                        changelog_error *error)
{
    CL_AUTO(cl_buffer) from = name_in_sql(place->schema, place->name);
    CL_AUTO(cl_buffer) literal = sql_literal(from.text);
    CL_AUTO(cl_buffer) sql = {0};
    AUTO_RESULT *found = NULL;

    *is_done = false;
    CL_TRY(
        server_query(copy->db, &found, error,
                     "SELECT FROM pg_class WHERE oid = to_regclass(%s) AND relkind IN ('r', 'p')",
                     literal.text));
    text_format(&sql, "ALTER TABLE %s RENAME TO %s", from.text, displaced_name(entry).text);
    return PQntuples(found) > 0 ? target_try(copy, text_string(&sql), is_done, error)
                                : CHANGELOG_OK;
}

changelog_status relation_give_way(target *copy, const char *schema, const char *name,
                                   changelog_error *error)
{
    copied_table *holder = target_holder(copy, schema, name);
    bool is_done = false;

    if (holder != NULL)
        CL_TRY(try_to_displace(copy, holder, &holder->place, &is_done, error));
    if (!is_done)
        return CHANGELOG_OK;
    table_name_set(&holder->place, schema, displaced_name(holder).text);
    target_touch(copy, holder, true);
    target_rebind_all(copy);
    copy->has_displaced = true;
    return CHANGELOG_OK;
}

/* Types are ahead of the rows, so the table will lose that name. A dump may have left it there. */
static changelog_status avoid_types(target *copy, const copied_table *entry, table_name *wanted,
                                    changelog_error *error)
{
    bool is_taken, ignored;

    CL_TRY(types_have_name(copy, wanted, &is_taken, error));
    if (!is_taken)
        return CHANGELOG_OK;
    if (entry->place.name == NULL && target_holder(copy, wanted->schema, wanted->name) == NULL)
        CL_TRY(try_to_displace(copy, entry, wanted, &ignored, error));
    table_name_set(wanted, wanted->schema, displaced_name(entry).text);
    return CHANGELOG_OK;
}

/* A table that is behind asks for the names of its past, and must not take them from the present.
 */
static changelog_status make_room(target *copy, copied_table *entry, table_name *wanted,
                                  changelog_error *error)
{
    copied_table *holder = target_holder(copy, wanted->schema, wanted->name);
    doomed_table *doomed;

    if (holder != NULL && holder->named_at > copy->position)
        table_name_set(wanted, wanted->schema, displaced_name(entry).text);
    else if (holder != NULL)
        CL_TRY(displace(copy, holder, error));
    for (size_t i = 0; (doomed = doomed_at(copy, i)) != NULL; i++) {
        if (!table_name_is(&doomed->place, wanted->schema, wanted->name))
            continue;
        if (entry->place.name != NULL)
            return relations_drop_doomed(copy, error);
        inherit(copy, entry, doomed);
    }
    entry->named_at = copy->position;
    target_touch(copy, entry, true);
    return names_vacate(copy, wanted->schema, wanted->name, error);
}

changelog_status relation_claim(target *copy, copied_table *entry, const char *schema,
                                const char *name, table_name *free_name, changelog_error *error)
{
    AUTO_RESULT *found = NULL;

    table_name_set(free_name, schema, name);
    if (entry->place.name != NULL) {
        CL_TRY(look_up(copy, &entry->place, &found, error));
        if (PQntuples(found) == 0) {
            table_name_free(&entry->place);
            definitions_free(&entry->columns);
            entry->parent = 0;
            if (entry->base.may_have_rows)
                target_set_gap(copy, entry, "its table in the target was dropped or renamed");
        }
    }
    if (!table_name_is(&entry->place, schema, name))
        CL_TRY(avoid_types(copy, entry, free_name, error));
    if (!table_name_is(&entry->place, free_name->schema, free_name->name))
        CL_TRY(make_room(copy, entry, free_name, error));
    if (entry->place.name != NULL) {
        if (!table_name_is(&entry->place, free_name->schema, free_name->name))
            CL_TRY(names_vacate_leftover(copy, free_name, error));
        CL_TRY(move(copy, entry, free_name, error));
    } else {
        CL_TRY(look_up(copy, free_name, &found, error));
        if (PQntuples(found) > 0)
            table_name_set(&entry->place, free_name->schema, free_name->name);
        entry->is_emptied = copy->links.are_current = false;
        entry->wants_sequences = copy->has_new_columns = true;
    }
    entry->is_partitioned = PQntuples(found) > 0 && PQgetvalue(found, 0, FOUND_KIND)[0] == 'p';
    entry->has_relatives = PQntuples(found) > 0 && result_flag(found, 0, FOUND_RELATIVES);
    return CHANGELOG_OK;
}

changelog_status relation_detach(target *copy, copied_table *leaf, changelog_error *error)
{
    const copied_table *former = (copied_table *)leaf_find(&copy->rules.leaves, leaf->parent);
    AUTO_RESULT *found = NULL;

    if (leaf->parent == 0)
        return CHANGELOG_OK;
    if (former != NULL)
        take_columns(leaf, &former->columns);
    CL_TRY(look_up(copy, &leaf->place, &found, error));
    return detach(copy, leaf, found, error);
}

changelog_status relation_check_parent(target *copy, copied_table *leaf, bool is_adopted,
                                       changelog_error *error)
{
    const copied_table *table = table_of(leaf);
    AUTO_RESULT *found = NULL;

    if (leaf->place.name == NULL || leaf->parent == table->base.id ||
        (leaf == table && leaf->parent == 0 && !is_adopted))
        return CHANGELOG_OK;
    if (leaf == table && leaf->parent != 0)
        return relation_detach(copy, leaf, error);
    CL_TRY(look_up(copy, &leaf->place, &found, error));

    const copied_table *root = target_holder(copy, PQgetvalue(found, 0, FOUND_ROOT_SCHEMA),
                                             PQgetvalue(found, 0, FOUND_ROOT_NAME));
    if (leaf == table) {
        if (root == NULL || root == leaf || !result_flag(found, 0, FOUND_IN_PARTITIONED))
            return CHANGELOG_OK;
        take_columns(leaf, &root->columns);
        return detach(copy, leaf, found, error);
    }
    if (root == table) {
        leaf->parent = table->base.id;
        definitions_free(&leaf->columns);
        target_touch(copy, leaf, true);
        return CHANGELOG_OK;
    }
    if (is_adopted && root == NULL && leaf->columns.count == 0)
        return cl_refuse(error,
                         "the target has a table \"%s\" that is no partition of it; rename that",
                         leaf->place.name);
    relation_doom(copy, leaf, NULL);
    return relations_drop_doomed(copy, error);
}

/* TRUNCATE would lock readers out, and show older snapshots an empty table. */
changelog_status relation_empty(target *copy, copied_table *entry, changelog_error *error)
{
    AUTO_RESULT *found = NULL;

    target_discard_rows(copy, entry);
    if (entry->place.name == NULL || entry->is_emptied)
        return CHANGELOG_OK;
    CL_TRY(look_up(copy, &entry->place, &found, error));
    if (PQntuples(found) == 0)
        return CHANGELOG_OK;

    CL_AUTO(cl_buffer) name = place_in_sql(entry);
    bool is_partitioned = PQgetvalue(found, 0, FOUND_KIND)[0] == 'p';
    CL_TRY(target_check_triggers(copy, name.text, error));
    target_touch(copy, entry, false);
    entry->is_emptied = entry->base.first_leaf == NULL && !is_partitioned;
    return server_run(copy->db, error, "DELETE FROM %s%s", is_partitioned ? "" : "ONLY ",
                      name.text);
}
