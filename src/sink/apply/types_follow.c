/*
 * Types follow the source's latest state at once, ahead of the rows. Capture reloads each table
 * whose values that leaves out of date, and the reload is then read under the new types.
 */
#include <inttypes.h>
#include <stdio.h>

#include "common/program/notice.h"
#include "sink/apply/admission.h"
#include "sink/apply/names.h"
#include "sink/apply/relations.h"
#include "sink/apply/types.h"
#include "sink/apply/views.h"

#define RETIRED "changelog_dropped_"

typedef struct succession {
    target *copy;
    const definitions *before, *after;
    id_list retired;
    bool changes_values;
} succession;

/* A type that the target's role cannot alter must not keep the others back. */
CL_PRINTF(4)
static changelog_status attempt(target *copy, bool warns, changelog_error *error,
                                const char *format, ...)
{
    CL_AUTO(cl_buffer) sql = {0};
    va_list arguments;

    va_start(arguments, format);
    text_vformat(&sql, format, arguments);
    va_end(arguments);

    changelog_status status =
        server_run(copy->db, error, "SAVEPOINT attempt; %s; RELEASE attempt", text_string(&sql));
    if (status != CL_ERROR_REFUSED)
        return status;
    if (warns)
        notice_warning("could not run %s: %s", sql.text, error->message);
    return server_run(copy->db, error, "ROLLBACK TO attempt; RELEASE attempt");
}

/* One row for a type that the target has, or for each label of an enum. None for a table's. */
static changelog_status look_up(target *copy, const char *schema, const char *name,
                                PGresult **found, changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = name_as_literal(schema, name);

    return server_query(copy->db, found, error,
                        "SELECT enumlabel FROM pg_type AS t LEFT JOIN pg_enum ON enumtypid = t.oid "
                        "WHERE t.oid = to_regtype(%s) AND NOT EXISTS (SELECT FROM pg_class "
                        " WHERE oid = typrelid AND relkind <> 'c') ORDER BY enumsortorder",
                        literal.text);
}

static changelog_status rename_type(target *copy, const char *schema, const char *name,
                                    const char *new_schema, const char *new_name,
                                    changelog_error *error)
{
    CL_AUTO(cl_buffer) from = name_in_sql(schema, name);
    CL_AUTO(cl_buffer) moved = name_in_sql(new_schema, name);
    CL_AUTO(cl_buffer) to_schema = name_in_sql(NULL, new_schema);
    CL_AUTO(cl_buffer) to = name_in_sql(NULL, new_name);
    AUTO_RESULT *found = NULL;

    CL_TRY(look_up(copy, schema, name, &found, error));
    if (PQntuples(found) == 0)
        return CHANGELOG_OK;
    if (strcmp(schema, new_schema) != 0) {
        CL_TRY(target_create_schema(copy, new_schema, error));
        CL_TRY(
            attempt(copy, true, error, "ALTER TYPE %s SET SCHEMA %s", from.text, to_schema.text));
    }
    return attempt(copy, true, error, "ALTER TYPE %s RENAME TO %s", moved.text, to.text);
}

static const definition *part_named(const definitions *all, const definition *type,
                                    const char *name)
{
    for (const definition *part = type + 1; part < definitions_end_of(all, type); part++)
        if (strcmp(part->name, name) == 0)
            return part;
    return NULL;
}

static const definition *part_numbered(const definitions *all, const definition *type,
                                       int64_t number)
{
    for (const definition *part = type + 1; part < definitions_end_of(all, type); part++)
        if (part->number == number)
            return part;
    return NULL;
}

static bool have_same_name(const definition *a, const definition *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->schema, b->schema) == 0;
}

/* After --new-source every type has another id, and the target's may stay if it is the same. */
static bool can_stand_for(const succession *both, const definition *old, const definition *new)
{
    const definition *old_end = definitions_end_of(both->before, old);
    ptrdiff_t added = (definitions_end_of(both->after, new) - new) - (old_end - old);

    if (old->kind != new->kind || !have_same_name(old, new) || strcmp(old->text, new->text) != 0 ||
        id_list_has(&both->retired, old->uses) || (old->kind != DEFINES_ENUM && added != 0))
        return false;
    for (const definition *part = old + 1; part < old_end; part++) {
        const definition *kept = part_named(both->after, new, part->name);

        if (kept == NULL || strcmp(kept->text, part->text) != 0 ||
            id_list_has(&both->retired, part->uses) ||
            (old->kind != DEFINES_ENUM && kept - new != part - old))
            return false;
    }
    return true;
}

/* The same type in the other set, or NULL. */
static const definition *same_type(const definitions *others, const definition *type)
{
    const definition *other = definitions_find(others, type->id);

    return other != NULL && other->kind == type->kind ? other : NULL;
}

static bool has_heir(const succession *both, const definition *old)
{
    for (size_t i = 0; i < both->after->count; i++)
        if (type_is_ours(&both->after->all[i]) && can_stand_for(both, old, &both->after->all[i]))
            return true;
    return false;
}

/* A type may be built on one with a later id, so this goes on until it finds no more. */
static void find_retired(succession *both)
{
    const definition *all = both->before->all, *end = all + both->before->count;
    size_t count;

    do {
        count = both->retired.count;
        for (const definition *old = all; old < end; old++) {
            if (same_type(both->after, old) != NULL || id_list_has(&both->retired, old->id))
                continue;
            if (old->kind == DEFINES_ARRAY ? id_list_has(&both->retired, old->uses)
                                           : type_is_ours(old) && !has_heir(both, old))
                id_list_add(&both->retired, old->id);
        }
    } while (both->retired.count > count);
}

/* A new range of the same name needs those of the constructors too. This takes a superuser. */
static changelog_status rename_constructors(target *copy, const definition *old, const char *name,
                                            changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = name_as_literal(old->schema, old->name);
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(copy->db, &found, error,
                        "SELECT objid::regprocedure FROM pg_depend WHERE refobjid = to_regtype(%s) "
                        "AND classid = 'pg_proc'::regclass AND deptype = 'i'",
                        literal.text));
    for (int row = 0; row < PQntuples(found); row++)
        CL_TRY(attempt(copy, false, error, "ALTER FUNCTION %s RENAME TO %s",
                       PQgetvalue(found, row, 0), name));
    return CHANGELOG_OK;
}

/* Every type that loses its name gives that up first, so that two can swap theirs. */
static changelog_status free_name(succession *both, const definition *old, changelog_error *error)
{
    const definition *new = same_type(both->after, old);
    char name[64];

    if (new != NULL ? have_same_name(old, new) : !id_list_has(&both->retired, old->id))
        return CHANGELOG_OK;
    snprintf(name, sizeof(name), "%s%" PRIu32, new ? "changelog_renamed_" : RETIRED, old->id);
    if (new == NULL && (old->kind == DEFINES_RANGE || old->kind == DEFINES_MULTIRANGE))
        CL_TRY(rename_constructors(both->copy, old, name, error));
    return rename_type(both->copy, old->schema, old->name, old->schema, name, error);
}

static changelog_status take_name(succession *both, const definition *new, changelog_error *error)
{
    const definition *old = same_type(both->before, new);
    char name[64];

    if (old != NULL && have_same_name(old, new))
        return CHANGELOG_OK;
    CL_TRY(relation_give_way(both->copy, new->schema, new->name, error));
    if (old == NULL)
        return CHANGELOG_OK;
    if (new->kind == DEFINES_COMPOSITE)
        CL_TRY(names_vacate(both->copy, new->schema, new->name, error));
    snprintf(name, sizeof(name), "changelog_renamed_%" PRIu32, old->id);
    return rename_type(both->copy, old->schema, name, new->schema, new->name, error);
}

static bool has_label(const PGresult *labels, const char *name)
{
    for (int row = 0; row < PQntuples(labels); row++)
        if (!PQgetisnull(labels, row, 0) && strcmp(PQgetvalue(labels, row, 0), name) == 0)
            return true;
    return false;
}

/* A label whose former text is in use again keeps it, because rows may have it in either meaning.
 */
static changelog_status follow_label(succession *both, const definition *new,
                                     const definition *label, const PGresult *labels,
                                     changelog_error *error)
{
    const definition *old = same_type(both->before, new);
    const definition *former = old ? part_numbered(both->before, old, label->number) : NULL;
    CL_AUTO(cl_buffer) type = name_in_sql(new->schema, new->name);
    CL_AUTO(cl_buffer) text = sql_literal(label->name);
    CL_AUTO(cl_buffer) other = {0};

    if (former != NULL && has_label(labels, former->name) &&
        part_named(both->after, new, former->name) == NULL) {
        both->changes_values = true;
        sql_add_literal(&other, former->name);
        return attempt(both->copy, true, error, "ALTER TYPE %s RENAME VALUE %s TO %s", type.text,
                       text_string(&other), text.text);
    }
    if (label > new + 1) {
        text_add(&other, "AFTER ");
        sql_add_literal(&other, label[-1].name);
    } else if (!PQgetisnull(labels, 0, 0)) {
        text_add(&other, "BEFORE ");
        sql_add_literal(&other, PQgetvalue(labels, 0, 0));
    }
    return attempt(both->copy, true, error, "ALTER TYPE %s ADD VALUE %s %s", type.text, text.text,
                   text_string(&other));
}

/* The columns of a table that is OF the type follow the log, so that table must part from it. */
static changelog_status release_tables(target *copy, const char *type, changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = sql_literal(type);
    AUTO_RESULT *tables = NULL;

    CL_TRY(
        server_query(copy->db, &tables, error,
                     "SELECT nspname, relname, c.oid::regclass FROM pg_class AS c "
                     "JOIN pg_namespace AS n ON n.oid = relnamespace WHERE reloftype = %s::regtype",
                     literal.text));
    for (int row = 0; row < PQntuples(tables); row++)
        if (target_holder(copy, PQgetvalue(tables, row, 0), PQgetvalue(tables, row, 1)) != NULL)
            CL_TRY(attempt(copy, true, error, "ALTER TABLE %s NOT OF", PQgetvalue(tables, row, 2)));
    return CHANGELOG_OK;
}

/* Names are freed first here too. Attributes stay in the order of their numbers. */
static changelog_status follow_attributes(succession *both, const definition *old,
                                          const definition *new, changelog_error *error)
{
    CL_AUTO(cl_buffer) type = name_in_sql(new->schema, new->name);
    CL_AUTO(cl_buffer) sql = {0};

    for (const definition *part = old + 1; part < definitions_end_of(both->before, old); part++) {
        const definition *kept = part_numbered(both->after, new, part->number);
        CL_AUTO(cl_buffer) name = name_in_sql(NULL, part->name);

        if (kept == NULL)
            text_format(&sql, "ALTER TYPE %s DROP ATTRIBUTE %s; ", type.text, name.text);
        else if (strcmp(kept->name, part->name) != 0)
            text_format(&sql, "ALTER TYPE %s RENAME ATTRIBUTE %s TO changelog_%" PRId64 "; ",
                        type.text, name.text, part->number);
    }
    for (const definition *part = new + 1; part < definitions_end_of(both->after, new); part++) {
        const definition *was = part_numbered(both->before, old, part->number);
        CL_AUTO(cl_buffer) name = name_in_sql(NULL, part->name);

        if (was == NULL || was->uses != part->uses)
            CL_TRY(types_provide(both->copy, part->uses, error));
        if (was == NULL)
            text_format(&sql, "ALTER TYPE %s ADD ATTRIBUTE %s %s; ", type.text, name.text,
                        part->text);
        else if (strcmp(was->name, part->name) != 0)
            text_format(&sql, "ALTER TYPE %s RENAME ATTRIBUTE changelog_%" PRId64 " TO %s; ",
                        type.text, part->number, name.text);
        if (was != NULL && was->uses != part->uses)
            text_format(&sql, "ALTER TYPE %s ALTER ATTRIBUTE %s TYPE %s; ", type.text, name.text,
                        part->text);
    }
    if (sql.size == 0)
        return CHANGELOG_OK;
    both->changes_values = true;
    CL_TRY(release_tables(both->copy, type.text, error));
    return attempt(both->copy, true, error, "%s", text_string(&sql));
}

/* A type that the target got from a dump lacks the attributes that have been added since. */
static changelog_status complete_attributes(target *copy, const definitions *all,
                                            const definition *type, changelog_error *error)
{
    CL_AUTO(cl_buffer) name = name_in_sql(type->schema, type->name);
    CL_AUTO(cl_buffer) literal = sql_literal(name.text);
    const definition *part = type + 1, *end = definitions_end_of(all, type);
    AUTO_RESULT *held = NULL;

    CL_TRY(server_query(copy->db, &held, error,
                        "SELECT attname FROM pg_type JOIN pg_attribute ON attrelid = typrelid "
                        "WHERE oid = %s::regtype AND attnum > 0 AND NOT attisdropped "
                        "ORDER BY attnum",
                        literal.text));
    for (int row = 0; row < PQntuples(held); row++, part++)
        if (part == end || strcmp(part->name, PQgetvalue(held, row, 0)) != 0)
            return CHANGELOG_OK;
    for (; part < end; part++) {
        CL_AUTO(cl_buffer) attribute = name_in_sql(NULL, part->name);

        CL_TRY(types_provide(copy, part->uses, error));
        CL_TRY(attempt(copy, true, error, "ALTER TYPE %s ADD ATTRIBUTE %s %s", name.text,
                       attribute.text, part->text));
    }
    return CHANGELOG_OK;
}

static bool has_changed(const succession *both, const definition *old, const definition *new)
{
    const definition *end = definitions_end_of(both->after, new);

    if (old == NULL || definitions_end_of(both->before, old) - old != end - new)
        return true;
    for (ptrdiff_t i = 0; new + i < end; i++)
        if (!definition_equals(old + i, new + i))
            return true;
    return false;
}

static changelog_status follow_parts(succession *both, const definition *new, bool thorough,
                                     changelog_error *error)
{
    const definition *old = same_type(both->before, new);
    bool is_enum = new->kind == DEFINES_ENUM;
    AUTO_RESULT *found = NULL;

    if (!has_changed(both, old, new) && !(is_enum && thorough))
        return CHANGELOG_OK;
    CL_TRY(look_up(both->copy, new->schema, new->name, &found, error));
    if (PQntuples(found) == 0)
        return CHANGELOG_OK;
    if (!is_enum) {
        changelog_status status = old ? follow_attributes(both, old, new, error)
                                      : complete_attributes(both->copy, both->after, new, error);

        if (status != CL_ERROR_REFUSED || both->copy->db->sqlstate[0] != '\0')
            return status;
        notice_warning("%s", error->message);
        return CHANGELOG_OK;
    }
    for (const definition *label = new + 1; label < definitions_end_of(both->after, new); label++)
        if (!has_label(found, label->name))
            CL_TRY(follow_label(both, new, label, found, error));
    return CHANGELOG_OK;
}

static void succession_free(succession *both)
{
    id_list_free(&both->retired);
}

changelog_status types_follow(target *copy, bool thorough, changelog_error *error)
{
    if (!thorough && types_check_current(copy) == CHANGELOG_OK)
        return CHANGELOG_OK;

    CL_AUTO(definitions) before = copy->types;
    copy->types = (definitions){0};
    definitions_load(&copy->types, cl_buffer_span(&copy->known.types.records.bytes));

    CL_AUTO(succession) both = {copy, &before, .after = &copy->types};
    const definition *all = copy->types.all, *end = all + copy->types.count;
    CL_TRY(admission_begin(copy, READ_COMMITTED, error));
    CL_TRY(views_begin(copy, error));
    find_retired(&both);
    for (size_t i = 0; i < before.count; i++)
        if (type_is_ours(&before.all[i]))
            CL_TRY(free_name(&both, &before.all[i], error));
    for (const definition *each = all; each < end; each++)
        if (type_is_ours(each))
            CL_TRY(take_name(&both, each, error));
    for (const definition *each = all; each < end; each++)
        if (each->kind == DEFINES_ENUM || each->kind == DEFINES_COMPOSITE)
            CL_TRY(follow_parts(&both, each, thorough, error));
    copy->has_dropped |= both.retired.count > 0;
    if (both.changes_values)
        CL_TRY(views_doubt_types(copy, error));
    CL_TRY(store_types(copy, error));
    return server_run(copy->db, error, "COMMIT");
}

/* The later types may be built on the earlier. */
changelog_status types_drop_retired(target *copy, changelog_error *error)
{
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(copy->db, &found, error,
                        "SELECT oid::regtype FROM pg_type WHERE typname ~ '^" RETIRED "[0-9]+$' "
                        "AND typtype <> 'm' ORDER BY pg_type.oid DESC"));
    if (PQntuples(found) == 0)
        return CHANGELOG_OK;
    CL_TRY(admission_begin(copy, READ_COMMITTED, error));
    for (int row = 0; row < PQntuples(found); row++)
        CL_TRY(attempt(copy, false, error, "DROP TYPE %s", PQgetvalue(found, row, 0)));
    return server_run(copy->db, error, "COMMIT");
}
