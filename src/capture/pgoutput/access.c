#include "capture/pgoutput/access.h"

#include <inttypes.h>

static bool is_copied(const full_table *full)
{
    return full->is_selected && full->table.has_inserts;
}

/* One truncate of the root empties all partitions, unless only some of them are selected. */
static changelog_status find_reload(reading *all, uint32_t id, uint32_t root_id, uint32_t *reload,
                                    changelog_error *error)
{
    CL_AUTO(full_table) root = {0};

    if (root_id != id)
        CL_TRY(select_table(all, relation_row(all, root_id), &root, error));
    *reload = is_copied(&root) ? root_id : id;
    return CHANGELOG_OK;
}

/* Small partitions come first: one that is often truncated is small, and must be read soon. */
changelog_status access_send_listing(session *db, reading *all, changelog_error *error)
{
    CL_AUTO(cl_buffer) pairs = {0};

    for (int row = 0; row < PQntuples(all->of[RELATIONS]); row++) {
        CL_AUTO(full_table) full = {0};
        const catalog_table *table = &full.table;
        uint32_t reload = 0;

        CL_TRY(select_table(all, row, &full, error));
        if (!is_copied(&full) || (table->partitioned && table->root_id != table->id))
            continue;
        CL_TRY(find_reload(all, table->id, table->root_id, &reload, error));
        text_format(&pairs, ", (%" PRIu32 ", %" PRIu32 ", %s)", reload, table->id,
                    table->stands_for_partitions ? "true" : "false");
    }
    return server_send(
        db, error,
        "SELECT reload::oid, relation::oid, relation::regclass::text, coalesce(CASE WHEN stands "
        " THEN (SELECT max(pg_relation_size(relid)) FROM pg_partition_tree(relation::regclass)) "
        " ELSE pg_relation_size(relation::regclass) END, 0) / current_setting('block_size')::int "
        "FROM (VALUES (0::int8, 0::int8, false)%s) AS t (reload, relation, stands) WHERE relation "
        "<> 0 "
        "ORDER BY 1, relation <> reload, 4, 2",
        text_string(&pairs));
}

static void add_table(cl_buffer *values, const full_table *full)
{
    CL_AUTO(cl_buffer) filters = id_list_text(&full->filters, ',');

    text_format(values, "%s('%" PRIu32 "'::oid, '{%s}'::oid[], ARRAY[NULL",
                values->size ? ", " : "", full->table.id, filters.text);
    for (size_t i = 0; i < full->description.column_count; i++) {
        if (full->unsent[i])
            continue;
        text_add(values, ", ");
        sql_add_literal(values, full->description.columns[i].name);
    }
    text_add(values, "]::text[])");
}

/*
 * As in SQL, a partition can be read through any partitioned table above it. A row filter reads
 * columns that are not sent, so grants on columns do not cover it.
 */
static changelog_status send_question(session *db, const char *before, const char *more,
                                      cl_buffer *values, changelog_error *error)
{
    return server_send(
        db, error,
        "%sSELECT id, id::regclass, way.relid, whole, secured, root::regclass, "
        " (SELECT format('GRANT USAGE ON SCHEMA %%s TO %%I; ', relnamespace::regnamespace, "
        "current_user) "
        "  FROM pg_class WHERE oid = root AND NOT has_schema_privilege(relnamespace, 'USAGE'))%s "
        "FROM (VALUES %s) AS t (id, filters, names) "
        "CROSS JOIN coalesce(pg_partition_root(id), id) AS root LEFT JOIN LATERAL ("
        " SELECT c.oid AS relid, whole, row_security_active(c.oid) AS secured "
        " FROM unnest(id || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(id))) WITH "
        "ORDINALITY AS a (relid, depth) "
        " JOIN pg_class AS c ON c.oid = a.relid, has_table_privilege(c.oid, 'SELECT') AS whole "
        " WHERE has_schema_privilege(relnamespace, 'USAGE') AND (whole OR c.oid = id AND filters = "
        "'{}' AND "
        "  (SELECT bool_and(has_column_privilege(c.oid, name, 'SELECT')) FROM unnest(names) AS "
        "name)) "
        " ORDER BY 3, depth LIMIT 1) AS way ON true ORDER BY 1",
        before, more, text_string(values));
}

changelog_status access_send(session *db, const full_table *full, const char *before,
                             changelog_error *error)
{
    CL_AUTO(cl_buffer) values = {0};
    CL_AUTO(cl_buffer) more = {0};

    add_table(&values, full);
    text_format(&more,
                ", %s, CASE WHEN way.relid <> id THEN pg_get_partition_constraintdef(id) END",
                full->filters.count == 0
                    ? "NULL"
                    : "(SELECT string_agg('(' || pg_get_expr(prqual, prrelid) || ')', ' OR ') "
                      "FROM pg_publication_rel WHERE oid = ANY (filters))");
    return send_question(db, before, text_string(&more), &values, error);
}

changelog_status access_judge(session *db, const PGresult *answer, int row, changelog_error *error)
{
    CL_AUTO(cl_buffer) role = {0};
    const char *name = PQgetvalue(answer, row, ACCESS_NAME);

    if (!PQgetisnull(answer, row, ACCESS_THROUGH) && !result_flag(answer, row, ACCESS_SECURED))
        return CHANGELOG_OK;
    TEXT_COPY(db->sqlstate, INSUFFICIENT_PRIVILEGE);
    sql_add_name(&role, PQuser(db->connection), true);
    /* The stream knows no policies, so a copy that applied them would not match it. */
    if (result_flag(answer, row, ACCESS_SECURED)) {
        cl_refuse(error, "row security may hide rows of table %s from role %s", name,
                  text_string(&role));
        return cl_hint(
            error,
            "Leave the table out with the option exclude-tables, or run: ALTER ROLE %s BYPASSRLS;",
            role.text);
    }
    cl_refuse(error, "permission denied for table %s", name);
    return cl_hint(
        error,
        "Leave the table out with the option exclude-tables, or run: %sGRANT SELECT ON %s TO %s;",
        PQgetvalue(answer, row, ACCESS_SCHEMA_GRANT), PQgetvalue(answer, row, ACCESS_ROOT),
        text_string(&role));
}

changelog_status access_check_all(session *db, reading *all, changelog_error *error)
{
    CL_AUTO(cl_buffer) values = {0};
    AUTO_RESULT *answer = NULL;

    for (int row = 0; row < PQntuples(all->of[RELATIONS]); row++) {
        CL_AUTO(full_table) full = {0};

        CL_TRY(select_table(all, row, &full, error));
        if (!is_copied(&full) || full.table.partitioned)
            continue;
        CL_TRY(describe_table(all, &full, error));
        if (full.table.may_leak) {
            *error = full.leak;
            return error->code;
        }
        add_table(&values, &full);
    }
    if (values.size == 0)
        return CHANGELOG_OK;
    CL_TRY(send_question(db, "", "", &values, error));
    CL_TRY(server_await(db, &answer, error));
    for (int row = 0; row < PQntuples(answer); row++)
        CL_TRY(access_judge(db, answer, row, error));
    return CHANGELOG_OK;
}
