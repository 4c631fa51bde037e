#include "sink/apply/links.h"

#include <inttypes.h>

#include "common/program/escape.h"
#include "common/program/notice.h"
#include "common/program/wait.h"
#include "sink/apply/partitions.h"

#define NO_LINK "it cannot inherit from its parent in the target: "

enum { CHILD_SCHEMA, CHILD_NAME, PARENT_SCHEMA, PARENT_NAME, UNLINKING, PARENT_ID };

static const char held_links[] =
    "SELECT cn.nspname, c.relname, pn.nspname, p.relname, "
    " format('ALTER TABLE %s NO INHERIT %s', inhrelid::regclass, inhparent::regclass), inhparent "
    "FROM pg_inherits JOIN pg_class AS c ON c.oid = inhrelid JOIN pg_class AS p ON p.oid = "
    "inhparent "
    " JOIN pg_namespace AS cn ON cn.oid = c.relnamespace "
    " JOIN pg_namespace AS pn ON pn.oid = p.relnamespace "
    "WHERE c.relkind = 'r' AND NOT c.relispartition ";

/*
 * What a link needs, if it is missing: that the parents allow the NULLs which the child may have,
 * and that the child has their other constraints.
 */
static const char needs[] =
    "above (id, depth) AS (SELECT parent::oid, 0 FROM link UNION "
    " SELECT inhparent, depth + 1 FROM above JOIN pg_inherits ON inhrelid = id) "
    "SELECT (SELECT string_agg(format('ALTER TABLE ONLY %s ALTER %I DROP NOT NULL; ', "
    "  id::regclass, attname), '' ORDER BY depth DESC) FROM above JOIN pg_attribute "
    "  ON attrelid = id AND attnotnull AND attname = ANY (nullable)), "
    " concat((SELECT string_agg(format('ALTER TABLE %s ALTER %I SET NOT NULL; ', child, "
    "  attname), '') FROM pg_attribute AS p JOIN pg_attribute AS c USING (attname) "
    "  WHERE (p.attrelid, c.attrelid) = (parent, child) AND p.attnotnull AND NOT c.attnotnull "
    "  AND attname <> ALL (nullable)), "
    " (SELECT string_agg(format('ALTER TABLE %s ADD CONSTRAINT %I %s; ', child, conname, "
    "  pg_get_constraintdef(oid)), '') FROM pg_constraint "
    "  WHERE conrelid = parent AND contype = 'c' AND NOT connoinherit "
    "  AND conname NOT IN (SELECT conname FROM pg_constraint WHERE conrelid = child))) "
    "FROM link WHERE NOT EXISTS (SELECT FROM pg_inherits "
    " WHERE (inhrelid, inhparent) = (child, parent))";

/* The leaves of a partitioned table may inherit from it in the target, which is no such link. */
static copied_table *if_plain(copied_table *entry)
{
    return entry != NULL && entry->place.name != NULL && entry->parent == 0 &&
                   table_of(entry) == entry && entry->base.first_leaf == NULL
               ? entry
               : NULL;
}

static copied_table *held_table(const target *copy, const PGresult *links, int row, int schema)
{
    return if_plain(
        target_holder(copy, PQgetvalue(links, row, schema), PQgetvalue(links, row, schema + 1)));
}

static copied_table *source_table(const target *copy, uint32_t id)
{
    return if_plain((copied_table *)leaf_find(&copy->rules.leaves, id));
}

/* Readers lock a parent before its children. Doing the same keeps them from a deadlock. */
static changelog_status unlink_row(target *copy, const PGresult *links, int row,
                                   changelog_error *error)
{
    AUTO_RESULT *tops = NULL;

    CL_TRY(server_query(copy->db, &tops, error,
                        "WITH RECURSIVE above (id) AS (SELECT %s::oid UNION SELECT inhparent "
                        " FROM above JOIN pg_inherits ON inhrelid = id) "
                        "SELECT string_agg(id::regclass::text, ', ') FROM above "
                        "WHERE NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = id)",
                        PQgetvalue(links, row, PARENT_ID)));
    return target_alter(copy, NULL, error, "LOCK %s; %s", PQgetvalue(tops, 0, 0),
                        PQgetvalue(links, row, UNLINKING));
}

changelog_status links_release(target *copy, copied_table *table, changelog_error *error)
{
    link_state *state = &copy->links;
    AUTO_RESULT *links = NULL;

    if (!table->has_relatives || if_plain(table) == NULL || copy->known.tables.records.count == 0)
        return CHANGELOG_OK;

    CL_AUTO(cl_buffer) literal = name_as_literal(table->place.schema, table->place.name);
    table->has_relatives = false;
    CL_TRY(server_query(copy->db, &links, error, "%s AND to_regclass(%s) IN (inhrelid, inhparent)",
                        held_links, literal.text));
    for (int row = 0; row < PQntuples(links); row++) {
        if (!held_table(copy, links, row, CHILD_SCHEMA) ||
            !held_table(copy, links, row, PARENT_SCHEMA))
            continue;
        CL_TRY(unlink_row(copy, links, row, error));
        state->released_at = state->are_released ? state->released_at : clock_ms();
        state->are_released = true;
    }
    if (!state->are_released || state->settled_at >= copy->position)
        return CHANGELOG_OK;
    return outline_await_repairs(&copy->known, copy->position, &state->settled_at, error);
}

changelog_status links_release_children(target *copy, const char *parents, changelog_error *error)
{
    AUTO_RESULT *links = NULL;

    CL_TRY(server_query(copy->db, &links, error, "%s AND inhparent IN (%s)", held_links, parents));
    for (int row = 0; row < PQntuples(links); row++)
        if (held_table(copy, links, row, CHILD_SCHEMA))
            CL_TRY(unlink_row(copy, links, row, error));
    return CHANGELOG_OK;
}

static bool source_has_link(const target *copy, uint32_t child, uint32_t parent)
{
    const definitions *tables = &copy->known.tables.records;
    const definition *table = definitions_find(tables, child);

    for (const definition *each = table; table && each < definitions_end_of(tables, table); each++)
        if (each->kind == DEFINES_PART && each->uses == parent)
            return true;
    return false;
}

static changelog_status unlink_the_rest(target *copy, changelog_error *error)
{
    AUTO_RESULT *links = NULL;
    bool ignored;

    CL_TRY(server_query(copy->db, &links, error, "%s", held_links));
    for (int row = 0; row < PQntuples(links); row++) {
        const copied_table *child = held_table(copy, links, row, CHILD_SCHEMA);
        const copied_table *parent = child ? held_table(copy, links, row, PARENT_SCHEMA) : NULL;

        if (parent != NULL && !source_has_link(copy, child->base.id, parent->base.id))
            CL_TRY(target_try(copy, PQgetvalue(links, row, UNLINKING), &ignored, error));
    }
    return CHANGELOG_OK;
}

static cl_buffer nullable_columns(const changelog_table *shape)
{
    cl_buffer literals = {0};

    for (size_t i = 0; shape != NULL && i < changelog_table_column_count(shape); i++) {
        const changelog_column *column = changelog_table_column(shape, i);

        if (changelog_column_flags(column) & CHANGELOG_COLUMN_NOT_NULL)
            continue;
        text_add(&literals, literals.size > 0 ? ", " : "");
        sql_add_literal(&literals, changelog_column_name(column));
    }
    return text_finish(&literals);
}

/* Unless `is_current`, rows may yet come that break the parent's constraints. */
static changelog_status link_tables(target *copy, copied_table *child, copied_table *parent,
                                    bool is_current, bool *is_done, changelog_error *error)
{
    CL_AUTO(cl_buffer) child_name = place_in_sql(child);
    CL_AUTO(cl_buffer) parent_name = place_in_sql(parent);
    CL_AUTO(cl_buffer) child_literal = sql_literal(child_name.text);
    CL_AUTO(cl_buffer) parent_literal = sql_literal(parent_name.text);
    CL_AUTO(cl_buffer) nullable = nullable_columns(child->base.layout.shape);
    CL_AUTO(cl_buffer) sql = {0};
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(copy->db, &found, error,
                        "WITH RECURSIVE link (child, parent, nullable) AS (SELECT to_regclass(%s), "
                        "to_regclass(%s), ARRAY[%s]::name[]), %s",
                        child_literal.text, parent_literal.text, nullable.text, needs));
    child->has_relatives = parent->has_relatives = true;
    if (PQntuples(found) == 0)
        return CHANGELOG_OK;
    text_format(&sql, "%s%sALTER TABLE %s INHERIT %s", PQgetvalue(found, 0, 0),
                is_current ? PQgetvalue(found, 0, 1) : "", child_name.text, parent_name.text);
    return target_try(copy, text_string(&sql), is_done, error);
}

/* A missing link is a gap, since queries of the parent lack the child's rows. */
static changelog_status link_to_parents(target *copy, const definition *outlined,
                                        const sink_position *position, bool is_current,
                                        changelog_error *error)
{
    const definition *end = definitions_end_of(&copy->known.tables.records, outlined);
    copied_table *child = source_table(copy, outlined->id);
    CL_AUTO(cl_buffer) gap = {0};
    bool is_done = true;

    if (child == NULL)
        return CHANGELOG_OK;
    is_current &= position_find(position, outlined->id) == NULL;
    for (const definition *link = outlined + 1; link < end && is_done; link++) {
        copied_table *parent = source_table(copy, link->uses);

        if (parent != NULL)
            CL_TRY(link_tables(copy, child, parent, is_current, &is_done, error));
    }
    copy->links.are_owed |= !is_done;
    if (is_done && child->gap != NULL && strncmp(child->gap, NO_LINK, strlen(NO_LINK)) == 0)
        target_set_gap(copy, child, NULL);
    if (is_done || !is_current)
        return CHANGELOG_OK;
    text_format(&gap, NO_LINK "%s", error->message);
    target_set_gap(copy, child, text_string(&gap));
    return CHANGELOG_OK;
}

static changelog_status follow_partitions(target *copy, const sink_position *position,
                                          changelog_error *error)
{
    for (size_t i = 0; i < copy->rules.leaves.count; i++) {
        copied_table *table = target_entry(copy, i);
        const definition *outlined = definitions_find(&copy->known.tables.records, table->base.id);
        bool is_done;

        if (outlined == NULL || outlined->more[0] == '\0' || table_of(table) != table ||
            table->place.name == NULL || position_find(position, table->base.id) != NULL)
            continue;
        CL_TRY(target_blame(copy, partitions_follow(copy, table, &is_done, error), table->base.id,
                            outlined->schema, outlined->name));
        if (is_done)
            continue;

        CL_AUTO(cl_buffer) name = {0};
        escape_qualified(&name, table->place.schema, table->place.name);
        notice_warning("could not give table %s its partitions in the target: %s",
                       text_string(&name), error->message);
    }
    return CHANGELOG_OK;
}

static void notice_changes(target *copy)
{
    const definitions *tables = &copy->known.tables.records;
    link_state *state = &copy->links;
    CL_AUTO(cl_buffer) now = {0};

    if (state->readings == copy->known.tables.readings)
        return;
    for (const definition *each = tables->all; each < tables->all + tables->count; each++)
        if (each->uses != 0)
            text_format(&now, "%" PRIu32 " %" PRIu32 " %s %s\n", each->id, each->uses, each->name,
                        each->text);
    state->are_current &= cl_spans_equal(cl_buffer_span(&now), cl_buffer_span(&state->followed));
    state->readings = copy->known.tables.readings;
    state->followed.size = 0;
    text_add_bytes(&state->followed, now.text, now.size);
}

bool links_are_due(target *copy, bool is_current)
{
    notice_changes(copy);
    return copy->known.tables.records.count > 0 &&
           (copy->links.are_released || (is_current && !copy->links.are_current));
}

changelog_status links_follow(target *copy, const sink_position *position, bool is_current,
                              changelog_error *error)
{
    const definitions *tables = &copy->known.tables.records;
    link_state *state = &copy->links;

    if (!links_are_due(copy, is_current))
        return CHANGELOG_OK;
    state->are_owed = state->are_released = false;
    state->are_current = is_current;
    for (const definition *each = tables->all; each < tables->all + tables->count; each++)
        if (each->kind == DEFINES_TABLE)
            CL_TRY(link_to_parents(copy, each, position, is_current, error));
    if (!is_current)
        return CHANGELOG_OK;
    CL_TRY(unlink_the_rest(copy, error));
    return follow_partitions(copy, position, error);
}
