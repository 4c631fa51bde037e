#include "sink/apply/names.h"

#include "common/program/escape.h"
#include "common/program/notice.h"

/* `condition` is SQL about `c`, a row of pg_class. */
static changelog_status rename_away(target *copy, const char *condition, changelog_error *error)
{
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(
        copy->db, &found, error,
        "SELECT string_agg(format('ALTER %%s %%s RENAME TO changelog_%%1$s_%%3$s', "
        " CASE relkind WHEN 'S' THEN 'sequence' ELSE 'index' END, oid::regclass, oid), '; '), "
        " bool_or(relkind = 'S') FROM pg_class AS c WHERE relkind IN ('i', 'I', 'S') AND %s",
        condition));
    if (PQgetisnull(found, 0, 0))
        return CHANGELOG_OK;
    if (result_flag(found, 0, 1)) {
        /* A binding knows a sequence by its name. */
        CL_TRY(target_flush_all(copy, error));
        target_rebind_all(copy);
        definitions_free(&copy->known.passed_on);
    }
    return server_run(copy->db, error, "%s", PQgetvalue(found, 0, 0));
}

changelog_status names_vacate(target *copy, const char *schema, const char *name,
                              changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = name_as_literal(schema, name);
    CL_AUTO(cl_buffer) condition = {0};

    text_format(&condition,
                "c.oid = to_regclass(%s) AND (relkind <> 'S' "
                " OR EXISTS (SELECT FROM changelog.sequences WHERE sequence = c.oid) "
                " OR EXISTS (SELECT FROM pg_depend WHERE " OWNERSHIP " AND objid = c.oid))",
                literal.text);
    return rename_away(copy, text_string(&condition), error);
}

changelog_status names_vacate_leftover(target *copy, const table_name *place,
                                       changelog_error *error)
{
    CL_AUTO(cl_buffer) name = name_in_sql(place->schema, place->name);
    CL_AUTO(cl_buffer) literal = sql_literal(name.text);
    CL_AUTO(cl_buffer) shown = {0};
    AUTO_RESULT *found = NULL;
    AUTO_RESULT *rows = NULL;

    CL_TRY(server_query(copy->db, &found, error,
                        "SELECT 'changelog_leftover_' || oid FROM pg_class "
                        "WHERE oid = to_regclass(%s) AND relkind IN ('r', 'p')",
                        literal.text));
    if (PQntuples(found) == 0)
        return CHANGELOG_OK;
    CL_TRY(server_query(copy->db, &rows, error, "SELECT FROM %s LIMIT 1", name.text));
    if (PQntuples(rows) > 0)
        return CHANGELOG_OK;
    escape_qualified(&shown, place->schema, place->name);
    notice_warning("the target's empty table %s becomes %s, because a copied table takes its name",
                   text_string(&shown), PQgetvalue(found, 0, 0));
    return target_alter(copy, NULL, error, "ALTER TABLE %s RENAME TO %s", name.text,
                        PQgetvalue(found, 0, 0));
}

changelog_status names_prepare_move(target *copy, const table_name *table, const char *schema,
                                    changelog_error *error)
{
    CL_AUTO(cl_buffer) relation = name_as_literal(table->schema, table->name);
    CL_AUTO(cl_buffer) literal = sql_literal(schema);
    CL_AUTO(cl_buffer) condition = {0};

    text_format(&condition,
                "c.oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = %s::regclass UNION "
                " SELECT objid FROM pg_depend WHERE " OWNERSHIP " AND refobjid = %s::regclass) "
                "AND to_regclass(format('%%I.%%I', %s, relname)) IS NOT NULL",
                relation.text, relation.text, literal.text);
    return rename_away(copy, text_string(&condition), error);
}
