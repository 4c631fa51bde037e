#include "sink/apply/types.h"

#include "sink/apply/names.h"
#include "sink/sink.h"

changelog_status types_check_current(const target *copy)
{
    return definitions_equal(&copy->types, &copy->known.types.records) ? CHANGELOG_OK
                                                                       : SINK_RESTART;
}

changelog_status types_have_name(target *copy, const table_name *name, bool *answer,
                                 changelog_error *error)
{
    const definitions *types = &copy->types;

    *answer = false;
    for (const definition *type = types->all; type < types->all + types->count; type++)
        *answer |= type_is_ours(type) && table_name_is(name, type->schema, type->name);
    if (!*answer)
        return CHANGELOG_OK;
    CL_TRY(outline_await(&copy->known, copy->position, error));
    CL_TRY(types_check_current(copy));
    if (copy->known.covered >= copy->position)
        return CHANGELOG_OK;
    return cl_refuse(error,
                     "the log does not say yet what became of the type \"%s\"; run changelog "
                     "capture on it",
                     name->name);
}

static changelog_status has_type(target *copy, const char *spelled, bool *has,
                                 changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = sql_literal(spelled);
    AUTO_RESULT *found = NULL;

    CL_TRY(
        server_query(copy->db, &found, error, "SELECT to_regtype(%s) IS NOT NULL", literal.text));
    *has = result_flag(found, 0, 0);
    return CHANGELOG_OK;
}

static changelog_status fail_foreign(const definition *type, const char *name,
                                     changelog_error *error)
{
    CL_AUTO(cl_buffer) extension = name_in_sql(NULL, type->text);
    CL_AUTO(cl_buffer) schema = name_in_sql(NULL, type->schema);

    if (type->text[0] == '\0')
        return cl_refuse(error, "the target lacks the type %s; create it there as in the source",
                         name);
    return cl_refuse(error,
                     "the target lacks the type %s; run this there: "
                     "CREATE SCHEMA IF NOT EXISTS %s; CREATE EXTENSION %s SCHEMA %s CASCADE",
                     name, schema.text, extension.text, schema.text);
}

static void add_parts(cl_buffer *sql, const definitions *all, const definition *type)
{
    for (const definition *part = type + 1; part < definitions_end_of(all, type); part++) {
        text_add(sql, part > type + 1 ? ", " : "");
        if (type->kind == DEFINES_ENUM) {
            sql_add_literal(sql, part->name);
        } else {
            sql_add_quoted(sql, part->name, '"', "\"");
            text_format(sql, " %s", part->text);
        }
    }
}

static changelog_status create(target *copy, const definition *type, const char *name,
                               changelog_error *error)
{
    CL_AUTO(cl_buffer) parts = {0};

    CL_TRY(target_create_schema(copy, type->schema, error));
    if (type->kind == DEFINES_DOMAIN)
        return server_run(copy->db, error, "CREATE DOMAIN %s AS %s", name, type->text);
    if (type->kind == DEFINES_RANGE)
        return server_run(copy->db, error, "CREATE TYPE %s AS RANGE (subtype = %s, %s)", name,
                          type->text, type->more);
    if (type->kind == DEFINES_COMPOSITE)
        CL_TRY(names_vacate(copy, type->schema, type->name, error));
    add_parts(&parts, &copy->types, type);
    return server_run(copy->db, error, "CREATE TYPE %s AS %s(%s)", name,
                      type->kind == DEFINES_ENUM ? "ENUM " : "", text_string(&parts));
}

/* An array or a multirange comes with the type that it is built on. */
changelog_status types_provide(target *copy, uint32_t id, changelog_error *error)
{
    const definition *type = definitions_find(&copy->types, id);
    bool exists;

    if (type == NULL)
        return CHANGELOG_OK;
    if (type->kind == DEFINES_ARRAY || type->kind == DEFINES_MULTIRANGE)
        return types_provide(copy, type->uses, error);

    CL_AUTO(cl_buffer) name = name_in_sql(type->schema, type->name);
    CL_TRY(has_type(copy, name.text, &exists, error));
    if (exists)
        return CHANGELOG_OK;
    if (type->kind == DEFINES_FOREIGN_TYPE)
        return fail_foreign(type, name.text, error);
    for (const definition *each = type; each < definitions_end_of(&copy->types, type); each++)
        CL_TRY(types_provide(copy, each->uses, error));
    return create(copy, type, name.text, error);
}

/* The description has the name of its time, and the target that of the latest look. */
static void add_present_name(cl_buffer *sql, const definitions *all, const definition *type)
{
    const definition *element =
        type->kind == DEFINES_ARRAY ? definitions_find(all, type->uses) : NULL;
    const definition *named = element ? element : type;
    CL_AUTO(cl_buffer) name = name_in_sql(named->schema, named->name);

    text_format(sql, "%s%s", name.text, element ? "[]" : "");
}

changelog_status types_spell(target *copy, const changelog_column *column, cl_buffer *sql,
                             changelog_error *error)
{
    uint32_t id = changelog_column_type_oid(column, CHANGELOG_TYPE_DECLARED);
    const char *spelled = changelog_column_type_name(column, CHANGELOG_TYPE_DECLARED);
    const definition *type = definitions_find(&copy->types, id);
    bool exists = id < FIRST_USER_OID;

    if (type != NULL && changelog_column_type_modifier(column, CHANGELOG_TYPE_DECLARED) == -1) {
        add_present_name(sql, &copy->types, type);
        return types_provide(copy, id, error);
    }
    if (type == NULL && !exists && copy->known.covered >= copy->position) {
        text_add(sql, "text");
        return CHANGELOG_OK;
    }
    text_add(sql, spelled);
    if (type != NULL || exists)
        return types_provide(copy, id, error);
    CL_TRY(has_type(copy, spelled, &exists, error));
    if (exists)
        return CHANGELOG_OK;
    return cl_refuse(error, "the log does not define the type %s yet; run changelog capture on it",
                     spelled);
}
