#include "sink/apply/defaults.h"

#include "common/program/escape.h"
#include "common/program/notice.h"

void column_default_free(column_default *kept)
{
    cl_buffer_free(&kept->expression);
    cl_buffer_free(&kept->constant);
}

changelog_status default_take(target *copy, copied_table *table, const char *column,
                              column_default *kept, changelog_error *error)
{
    CL_AUTO(cl_buffer) relation = place_in_sql(table);
    CL_AUTO(cl_buffer) relation_literal = sql_literal(relation.text);
    CL_AUTO(cl_buffer) name = name_in_sql(NULL, column);
    CL_AUTO(cl_buffer) literal = sql_literal(column);
    AUTO_RESULT *found = NULL;

    CL_TRY(
        server_query(copy->db, &found, error,
                     "SELECT pg_get_expr(adbin, adrelid), "
                     " adbin::text ~ '^(.(RELABELTYPE|COERCETODOMAIN) :arg )*.CONST ' "
                     "FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum "
                     "WHERE adrelid = %s::regclass AND attname = %s",
                     relation_literal.text, literal.text));
    if (PQntuples(found) == 0)
        return CHANGELOG_OK;
    text_add(&kept->expression, PQgetvalue(found, 0, 0));
    text_string(&kept->expression);
    if (result_flag(found, 0, 1)) {
        CL_TRY(server_query(copy->db, &found, error, "SELECT quote_nullable((%s)::text)",
                            kept->expression.text));
        text_add(&kept->constant, PQgetvalue(found, 0, 0));
        text_string(&kept->constant);
    }
    return target_alter(copy, table, error, "ALTER TABLE %s ALTER %s DROP DEFAULT", relation.text,
                        name.text);
}

/* The constant comes first, since the expression may name a type that is about to be dropped. */
changelog_status default_restore(target *copy, const copied_table *table, const char *column,
                                 const column_default *kept, changelog_error *error)
{
    const cl_buffer *forms[] = {&kept->constant, &kept->expression};
    CL_AUTO(cl_buffer) relation = place_in_sql(table);
    CL_AUTO(cl_buffer) name = name_in_sql(NULL, column);
    CL_AUTO(cl_buffer) text = {0};
    bool is_done = kept->expression.size == 0;

    for (size_t i = 0; i < CL_LENGTH(forms) && !is_done; i++) {
        if (forms[i]->size == 0)
            continue;
        text.size = 0;
        text_format(&text, "ALTER TABLE %s ALTER %s SET DEFAULT %s", relation.text, name.text,
                    forms[i]->text);
        CL_TRY(target_try(copy, text_string(&text), &is_done, error));
    }
    if (is_done)
        return CHANGELOG_OK;
    text.size = 0;
    escape_qualified(&text, table->place.schema, table->place.name);
    text_add_char(&text, '.');
    escape_name(&text, column);
    notice_warning("column %s loses its default in the target, which does not suit its new type",
                   text_string(&text));
    return CHANGELOG_OK;
}
