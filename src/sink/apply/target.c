#include "sink/apply/target.h"

#include <stdlib.h>

#include "common/program/escape.h"
#include "lib/objects.h"
#include "sink/apply/first_load.h"
#include "sink/apply/flush.h"
#include "sink/apply/links.h"
#include "sink/apply/partitions.h"
#include "sink/apply/unchecked.h"

void table_name_set(table_name *place, const char *schema, const char *name)
{
    table_name given = {allocated(strdup(schema)), allocated(strdup(name))};

    table_name_free(place);
    *place = given;
}

void table_name_free(table_name *place)
{
    free(place->schema);
    free(place->name);
    *place = (table_name){0};
}

bool table_name_is(const table_name *place, const char *schema, const char *name)
{
    return place->name != NULL && strcmp(place->name, name) == 0 &&
           strcmp(place->schema, schema) == 0;
}

cl_buffer name_in_sql(const char *schema, const char *name)
{
    cl_buffer sql = {0};

    if (schema != NULL) {
        sql_add_quoted(&sql, schema, '"', "\"");
        text_add_char(&sql, '.');
    }
    sql_add_quoted(&sql, name, '"', "\"");
    return text_finish(&sql);
}

cl_buffer name_as_literal(const char *schema, const char *name)
{
    CL_AUTO(cl_buffer) sql = name_in_sql(schema, name);

    return sql_literal(sql.text);
}

bool target_wants(const target *copy, const changelog_table *shape)
{
    const cl_relation *relations = shape->description.relations;

    return strcmp(relations[CHANGELOG_ROOT].schema, "changelog") != 0 &&
           cl_selection_wants(&copy->selection, (cl_lineage){relations, CHANGELOG_ROOT + 1});
}

copied_table *target_holder(const target *copy, const char *schema, const char *name)
{
    for (size_t i = 0; i < copy->rules.leaves.count; i++)
        if (table_name_is(&target_entry(copy, i)->place, schema, name))
            return target_entry(copy, i);
    return NULL;
}

/* Each table that joins the list costs a new try of the batch, so a few stand for all. */
bool target_is_careful(const target *copy, uint32_t table_id)
{
    return copy->careful.count > 3 || id_list_has(&copy->careful, table_id);
}

void target_touch(target *copy, copied_table *entry, bool changes)
{
    if (!entry->is_touched)
        text_add_bytes(&copy->touched, (const char *)&entry, sizeof(copied_table *));
    entry->is_touched = true;
    entry->is_unsaved |= changes;
}

void target_rebind_all(target *copy)
{
    for (size_t i = 0; i < copy->rules.leaves.count; i++)
        target_entry(copy, i)->is_ready = false;
}

void target_set_gap(target *copy, copied_table *leaf, const char *cause)
{
    if ((cause != NULL) == (leaf->gap != NULL))
        return;
    free(leaf->gap);
    leaf->gap = cause ? allocated(strdup(cause)) : NULL;
    leaf->has_new_gap = cause != NULL;
    copy->has_new_gaps = true;
    target_touch(copy, leaf, true);
}

changelog_status target_blame(target *copy, changelog_status status, uint32_t table_id,
                              const char *schema, const char *name)
{
    if (status < CHANGELOG_OK && copy->culprit == 0) {
        copy->culprit = table_id;
        copy->culprit_name.size = 0;
        escape_qualified(&copy->culprit_name, schema, name);
    }
    return status;
}

void target_discard_rows(target *copy, copied_table *leaf)
{
    copy->held_bytes -= net_size(&leaf->rows);
    net_clear(&leaf->rows);
}

static changelog_status blame_leaf(target *copy, changelog_status status, const copied_table *leaf)
{
    const copied_table *table = table_of(leaf);

    return target_blame(copy, status, table->base.id, table->place.schema, table->place.name);
}

changelog_status target_end_stream(target *copy, changelog_error *error)
{
    copied_table *leaf = copy->streaming;

    if (leaf == NULL)
        return CHANGELOG_OK;
    copy->streaming = NULL;
    copy->has_deferred_checks |= leaf->bound.has_deferrable_key && !copy->is_replica;
    CL_TRY(blame_leaf(copy, flush_end_stream(copy->db, &leaf->bound, error), leaf));
    if (copy->owed_key.size == 0)
        return CHANGELOG_OK;

    changelog_status status = server_run(copy->db, error, "%s", text_string(&copy->owed_key));
    copy->owed_key.size = 0;
    return blame_leaf(copy, status, leaf);
}

/* Another leaf needs more to take the stream over, since that waits for the server. */
changelog_status target_stream(target *copy, copied_table *leaf, changelog_error *error)
{
    enum { BYTES_TO_GO_ON = 64 << 10, BYTES_TO_BEGIN = 1 << 20 };
    bool is_open = copy->streaming == leaf;

    if (net_size(&leaf->rows) < (is_open ? BYTES_TO_GO_ON : BYTES_TO_BEGIN) ||
        !flush_can_stream(&leaf->bound, &leaf->rows))
        return CHANGELOG_OK;
    if (!is_open)
        CL_TRY(target_end_stream(copy, error));
    if (!is_open && !copy->has_views)
        CL_TRY(first_load_drop_key(copy->db, leaf->bound.table, &copy->owed_key, error));
    CL_TRY(flush_to_stream(copy->db, &leaf->bound, &leaf->rows, is_open, error));
    copy->streaming = leaf;
    target_discard_rows(copy, leaf);
    return CHANGELOG_OK;
}

static changelog_status write_rows(target *copy, copied_table *leaf, flush_outcome *outcome,
                                   changelog_error *error)
{
    CL_AUTO(cl_buffer) restore = {0};

    if (id_list_has(&copy->misfits, table_of(leaf)->base.id))
        CL_TRY(unchecked_lift(copy, leaf->bound.table, &restore, error));
    CL_TRY(flush_rows(copy->db, &leaf->bound, &leaf->rows, outcome, error));
    copy->has_deferred_checks |= leaf->bound.has_deferrable_key && !copy->is_replica;
    return restore.size > 0 ? target_alter(copy, NULL, error, "%s", text_string(&restore))
                            : CHANGELOG_OK;
}

changelog_status target_flush(target *copy, copied_table *leaf, changelog_error *error)
{
    flush_outcome outcome = {0};

    if (leaf->rows.count == 0)
        return CHANGELOG_OK;
    copy->held_bytes -= net_size(&leaf->rows);

    changelog_status status = write_rows(copy, leaf, &outcome, error);
    net_clear(&leaf->rows);
    CL_TRY(blame_leaf(copy, status, leaf));
    /* After a gap, it is no news that a row is missing. */
    if (outcome.conflicts > 0 && leaf->gap == NULL) {
        leaf->new_conflicts += outcome.conflicts;
        leaf->conflicts += outcome.conflicts;
        target_touch(copy, leaf, true);
    }
    if (outcome.lost_a_row)
        target_set_gap(copy, leaf,
                       "a row was missing, and its update does not hold all of its values");
    if (outcome.computes_otherwise)
        target_set_gap(copy, leaf,
                       "a generated column has other values than in the source; correct or drop "
                       "its expression in the target");
    return CHANGELOG_OK;
}

changelog_status target_flush_all(target *copy, changelog_error *error)
{
    CL_TRY(target_end_stream(copy, error));
    for (size_t i = 0; i < target_touched_count(copy); i++)
        CL_TRY(target_flush(copy, target_touched(copy, i), error));
    return CHANGELOG_OK;
}

/* The server alters no table whose checks are pending. */
static void add_pending_checks(target *copy, cl_buffer *sql)
{
    if (copy->has_deferred_checks)
        text_add(sql, "SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED; ");
    copy->has_deferred_checks = false;
}

changelog_status target_alter(target *copy, copied_table *entry, changelog_error *error,
                              const char *format, ...)
{
    CL_AUTO(cl_buffer) sql = {0};
    va_list arguments;

    for (leaf_entry *part = entry ? &entry->base : NULL; part != NULL;
         part = leaf_after(&entry->base, part)) {
        CL_TRY(target_flush(copy, (copied_table *)part, error));
        ((copied_table *)part)->is_ready = false;
    }
    if (entry != NULL) {
        target_touch(copy, entry, true);
        CL_TRY(links_release(copy, entry, error));
        CL_TRY(partitions_tighten(copy, entry, error));
    }
    add_pending_checks(copy, &sql);
    copy->alterations++;
    va_start(arguments, format);
    text_vformat(&sql, format, arguments);
    va_end(arguments);
    if (!copy->has_views)
        return server_run(copy->db, error, "%s", text_string(&sql));

    CL_AUTO(cl_buffer) literal = sql_literal(text_string(&sql));
    CL_AUTO(cl_buffer)
    table = entry && entry->place.name ? name_as_literal(entry->place.schema, entry->place.name)
                                       : sql_literal("");
    return server_run(copy->db, error,
                      "SELECT changelog.alter_under_views(%s, to_regclass(nullif(%s, '')))",
                      literal.text, table.text);
}

/* Pending checks are made first, or a rollback would bring them back. */
changelog_status target_begin_trial(target *copy, changelog_error *error)
{
    CL_AUTO(cl_buffer) sql = {0};

    add_pending_checks(copy, &sql);
    return server_run(copy->db, error, "%sSAVEPOINT trial", text_string(&sql));
}

changelog_status target_end_trial(target *copy, changelog_status status, bool *is_done,
                                  changelog_error *error)
{
    *is_done = status == CHANGELOG_OK;
    if (status != CL_ERROR_REFUSED)
        CL_TRY(status);
    return server_run(copy->db, error, "%sRELEASE trial", *is_done ? "" : "ROLLBACK TO trial; ");
}

changelog_status target_try(target *copy, const char *sql, bool *is_done, changelog_error *error)
{
    CL_TRY(target_begin_trial(copy, error));
    return target_end_trial(copy, target_alter(copy, NULL, error, "%s", sql), is_done, error);
}

changelog_status target_allow_nulls(target *copy, copied_table *leaf, const char *column,
                                    changelog_error *error)
{
    copied_table *owner = table_of(leaf)->is_partitioned ? table_of(leaf) : leaf;
    CL_AUTO(cl_buffer) table = name_in_sql(owner->place.schema, owner->place.name);
    CL_AUTO(cl_buffer) name = name_in_sql(NULL, column);
    CL_AUTO(cl_buffer) table_literal = sql_literal(table.text);
    CL_AUTO(cl_buffer) literal = sql_literal(column);
    AUTO_RESULT *found = NULL;

    /* The server refuses that for a column of a key, which its own description will take away. */
    CL_TRY(server_query(copy->db, &found, error,
                        "SELECT attidentity <> '' FROM pg_attribute WHERE attrelid = %s::regclass "
                        "AND attname = %s AND attnotnull AND NOT EXISTS (SELECT FROM pg_index "
                        " WHERE indrelid = attrelid AND (indisprimary OR indisreplident) "
                        " AND attnum = ANY (indkey))",
                        table_literal.text, literal.text));
    if (PQntuples(found) == 0)
        return CHANGELOG_OK;
    if (result_flag(found, 0, 0))
        CL_TRY(target_alter(copy, owner, error, "ALTER TABLE %s ALTER %s DROP IDENTITY", table.text,
                            name.text));
    return target_alter(copy, owner, error, "ALTER TABLE %s ALTER %s DROP NOT NULL", table.text,
                        name.text);
}

/* A deferrable key is checked by a trigger too, which does no harm. */
changelog_status target_check_triggers(target *copy, const char *table, changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = sql_literal(table);
    AUTO_RESULT *found = NULL;

    if (copy->is_replica)
        return CHANGELOG_OK;
    CL_TRY(server_query(
        copy->db, &found, error,
        "SELECT quote_ident(current_user) FROM (SELECT %s::regclass::oid) AS t (id) "
        "WHERE EXISTS (SELECT FROM pg_rewrite WHERE ev_class = id AND ev_enabled = 'O') "
        "OR EXISTS (SELECT FROM pg_trigger WHERE tgenabled = 'O' "
        " AND tgrelid = ANY (id || ARRAY(SELECT relid::oid FROM pg_partition_tree(id))) "
        " AND tgfoid <> 'unique_key_recheck'::regproc)",
        literal.text));
    if (PQntuples(found) == 0)
        return CHANGELOG_OK;
    return cl_refuse(error,
                     "it has triggers, rules or foreign keys, and this role may not turn them off; "
                     "a superuser can allow that from PostgreSQL 15 on, with: "
                     "GRANT SET ON PARAMETER session_replication_role TO %s",
                     PQgetvalue(found, 0, 0));
}

changelog_status target_has_schema(target *copy, const char *schema, bool *exists,
                                   changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = sql_literal(schema);
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(copy->db, &found, error, "SELECT FROM pg_namespace WHERE nspname = %s",
                        literal.text));
    *exists = PQntuples(found) > 0;
    return CHANGELOG_OK;
}

/* CREATE SCHEMA IF NOT EXISTS would need the privilege even where it does nothing. */
changelog_status target_create_schema(target *copy, const char *schema, changelog_error *error)
{
    CL_AUTO(cl_buffer) name = name_in_sql(NULL, schema);
    bool exists;

    CL_TRY(target_has_schema(copy, schema, &exists, error));
    return exists ? CHANGELOG_OK : server_run(copy->db, error, "CREATE SCHEMA %s", name.text);
}

bool copied_table_is_blank(const copied_table *entry)
{
    return entry->place.name == NULL && entry->base.layout.shape == NULL && entry->gap == NULL &&
           entry->base.first_leaf == NULL && !entry->base.has_beginning;
}

void copied_table_free(copied_table *entry)
{
    table_name_free(&entry->place);
    definitions_free(&entry->columns);
    free(entry->gap);
    binding_free(&entry->bound);
    net_free(&entry->rows);
}

void doomed_table_free(doomed_table *table)
{
    table_name_free(&table->place);
    definitions_free(&table->columns);
    changelog_table_release(table->shape);
    *table = (doomed_table){0};
}

void former_shape_free(former_shape *former)
{
    changelog_table_release(former->shape);
    free(former->origins);
    *former = (former_shape){0};
}

void target_forget(target *copy)
{
    for (size_t i = 0; i < copy->rules.leaves.count; i++)
        copied_table_free(target_entry(copy, i));
    for (size_t i = 0; i < copy->doomed.size / sizeof(doomed_table); i++)
        doomed_table_free((doomed_table *)copy->doomed.data + i);
    effects_free(&copy->rules);
    cl_buffer_free(&copy->options);
    definitions_free(&copy->types);
    former_shape_free(&copy->former);
    cl_buffer_free(&copy->links.followed);
    id_list_free(&copy->loose);
    cl_buffer_free(&copy->touched);
    cl_buffer_free(&copy->doomed);
    cl_buffer_free(&copy->owed_key);
    cl_buffer_free(&copy->culprit_name);
    *copy = (target){copy->db,    copy->is_replica, copy->known,
                     copy->ahead, copy->careful,    .misfits = copy->misfits};
}
