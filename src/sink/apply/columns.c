#include "sink/apply/columns.h"

#include <stdlib.h>

#include "sink/apply/defaults.h"
#include "sink/apply/foreign_keys.h"
#include "sink/apply/types.h"
#include "state/description.h"

enum { HELD_NAME, HELD_TYPE, HELD_NOT_NULL, HELD_IS_TEXT, HELD_IS_GENERATED, HELD_IS_IDENTITY };

/* A description, against the columns that its table has in the target. */
typedef struct matching {
    target *copy;
    copied_table *leaf, *table;
    const changelog_table *shape;
    size_t width;
    bool by_name;
    const definition **known; /* for each of the description's, or NULL if it is new */
    cl_buffer relation;
    PGresult *held;
    cl_buffer records; /* the table's columns afterwards */
} matching;

static void matching_free(matching *match)
{
    free((void *)match->known);
    cl_buffer_free(&match->relation);
    PQclear(match->held);
    cl_buffer_free(&match->records);
}

static bool ids_are_reliable(const changelog_table *shape, const copied_table *table)
{
    return changelog_table_id(shape, CHANGELOG_REPORTED) == table->base.id &&
           !has_column_flag(shape, CHANGELOG_COLUMN_ID_UNSURE);
}

static matching matching_of(target *copy, copied_table *leaf)
{
    const changelog_table *shape = leaf->base.layout.shape;
    size_t width = leaf->base.layout.width;

    return (matching){copy,
                      leaf,
                      table_of(leaf),
                      shape,
                      width,
                      !ids_are_reliable(shape, table_of(leaf)),
                      .known =
                          (const definition **)allocated(calloc(width + 1, sizeof(definition *)))};
}

static size_t index_in(const changelog_table *shape, const definition *known, bool by_name)
{
    if (by_name || known->id == 0)
        return changelog_table_find_column(shape, known->name);

    const changelog_column *column = table_column_with_id(shape, (int32_t)known->id);
    return column ? changelog_table_find_column(shape, changelog_column_name(column))
                  : CHANGELOG_NO_COLUMN;
}

/* An id counts for more than a name. */
static void pair_columns(matching *match)
{
    const definitions *columns = &match->table->columns;

    for (const definition *known = columns->all; known < columns->all + columns->count; known++) {
        size_t index = index_in(match->shape, known, match->by_name);

        if (index != CHANGELOG_NO_COLUMN && (match->known[index] == NULL || known->id != 0))
            match->known[index] = known;
    }
}

static bool is_paired(const matching *match, const definition *known)
{
    size_t index = index_in(match->shape, known, match->by_name);

    return index != CHANGELOG_NO_COLUMN && match->known[index] == known;
}

static void record_column(matching *match, size_t index)
{
    const changelog_column *column = changelog_table_column(match->shape, index);

    definition_write(
        &match->records,
        &(definition){DEFINES_PART, match->by_name ? 0 : (uint32_t)changelog_column_id(column),
                      .name = changelog_column_name(column),
                      .uses = changelog_column_type_oid(column, CHANGELOG_TYPE_DECLARED),
                      .number = changelog_column_type_modifier(column, CHANGELOG_TYPE_DECLARED)});
}

static bool has_users_type(const changelog_column *column)
{
    return changelog_column_type_oid(column, CHANGELOG_TYPE_DECLARED) >= FIRST_USER_OID;
}

static bool is_retyped(const definition *known, const changelog_column *column)
{
    return known->uses != changelog_column_type_oid(column, CHANGELOG_TYPE_DECLARED) ||
           known->number != changelog_column_type_modifier(column, CHANGELOG_TYPE_DECLARED);
}

/* Capture vouches for a column's values only from its first look at it, so that must come first. */
static changelog_status await_types(const matching *match, changelog_error *error)
{
    for (size_t i = 0; i < match->width; i++) {
        const changelog_column *column = changelog_table_column(match->shape, i);

        if (has_users_type(column) && (!match->known[i] || is_retyped(match->known[i], column))) {
            CL_TRY(outline_await(&match->copy->known, match->copy->position, error));
            return types_check_current(match->copy);
        }
    }
    return CHANGELOG_OK;
}

/* Its values may not fit the type as that is now, and will not outlast the backlog. */
static bool is_passing(const matching *match, const changelog_column *column)
{
    return has_users_type(column) &&
           foresight_ends_column(&match->copy->ahead, match->table->base.id, match->leaf->base.id,
                                 column, match->copy->position);
}

static changelog_status add_type(const matching *match, const changelog_column *column,
                                 cl_buffer *sql, changelog_error *error)
{
    if (!is_passing(match, column))
        return types_spell(match->copy, column, sql, error);
    text_add(sql, "text");
    return CHANGELOG_OK;
}

static changelog_status add_definition(const matching *match, size_t index, cl_buffer *sql,
                                       changelog_error *error)
{
    sql_add_quoted(sql, table_column_name(match->shape, index), '"', "\"");
    text_add_char(sql, ' ');
    return add_type(match, changelog_table_column(match->shape, index), sql, error);
}

static void keep_records(matching *match)
{
    CL_AUTO(definitions) now = {0};

    definitions_load(&now, cl_buffer_span(&match->records));
    if (definitions_equal(&now, &match->table->columns))
        return;
    definitions_load(&match->table->columns, cl_buffer_span(&match->records));
    match->table->wants_sequences = match->copy->has_new_columns = true;
    target_touch(match->copy, match->table, true);
}

changelog_status columns_create_table(target *copy, copied_table *leaf, const table_name *name,
                                      changelog_error *error)
{
    CL_AUTO(matching) match = matching_of(copy, leaf);
    CL_AUTO(cl_buffer) columns = {0};

    match.relation = name_in_sql(name->schema, name->name);
    CL_TRY(await_types(&match, error));
    for (size_t i = 0; i < match.width; i++) {
        text_add(&columns, i > 0 ? ", " : "");
        CL_TRY(add_definition(&match, i, &columns, error));
        record_column(&match, i);
    }
    CL_TRY(target_create_schema(copy, name->schema, error));
    CL_TRY(server_run(copy->db, error, "CREATE TABLE %s (%s)", match.relation.text,
                      text_string(&columns)));
    table_name_set(&match.table->place, name->schema, name->name);
    match.table->is_emptied = true;
    keep_records(&match);
    return CHANGELOG_OK;
}

static changelog_status read_held(matching *match, changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = sql_literal(match->relation.text);

    return server_query(
        match->copy->db, &match->held, error,
        "SELECT attname, format_type(atttypid, atttypmod), attnotnull, "
        " atttypid IN (25, 1042, 1043), attgenerated <> '', attidentity <> '' FROM pg_attribute "
        "WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped",
        literal.text);
}

/* The row of `held`, or -1. */
static int held_row(const matching *match, const char *name)
{
    for (int row = 0; row < PQntuples(match->held); row++)
        if (strcmp(PQgetvalue(match->held, row, HELD_NAME), name) == 0)
            return row;
    return -1;
}

static changelog_status alter(matching *match, const char *verb, const char *column,
                              const char *rest, changelog_error *error)
{
    CL_AUTO(cl_buffer) name = name_in_sql(NULL, column);

    return target_alter(match->copy, match->table, error, "ALTER TABLE %s %s COLUMN %s %s",
                        match->relation.text, verb, name.text, rest);
}

/* The leaves of a table may be published with different columns. */
static bool another_leaf_has(const matching *match, const definition *known)
{
    const leaf_entry *table = &match->table->base;

    for (const leaf_entry *part = table; part != NULL; part = leaf_after(table, part)) {
        const changelog_table *shape = part->layout.shape;

        if (part != &match->leaf->base && shape != NULL &&
            ((copied_table *)part)->place.name != NULL &&
            index_in(shape, known, !ids_are_reliable(shape, match->table)) != CHANGELOG_NO_COLUMN)
            return true;
    }
    return false;
}

/* The column of the description that one of the target stands for, or NULL. */
static const changelog_column *source_of(const matching *match, const char *name)
{
    const definitions *columns = &match->table->columns;

    for (const definition *known = columns->all; known < columns->all + columns->count; known++)
        if (strcmp(known->name, name) == 0)
            return is_paired(match, known)
                       ? changelog_table_column(match->shape,
                                                index_in(match->shape, known, match->by_name))
                       : NULL;
    return changelog_table_column(match->shape, changelog_table_find_column(match->shape, name));
}

/* A column that the source does not compute takes the source's values. */
static changelog_status drop_expressions(matching *match, changelog_error *error)
{
    for (int row = 0; row < PQntuples(match->held); row++) {
        const char *name = PQgetvalue(match->held, row, HELD_NAME);
        const changelog_column *column =
            result_flag(match->held, row, HELD_IS_GENERATED) ? source_of(match, name) : NULL;

        if (column != NULL && !(changelog_column_flags(column) & CHANGELOG_COLUMN_GENERATED))
            CL_TRY(alter(match, "ALTER", name, "DROP EXPRESSION", error));
    }
    return CHANGELOG_OK;
}

/* The generated ones go first, since they depend on others. */
static changelog_status drop_columns(matching *match, bool generated, changelog_error *error)
{
    const definitions *columns = &match->table->columns;

    for (const definition *known = columns->all; known < columns->all + columns->count; known++) {
        int row = is_paired(match, known) ? -1 : held_row(match, known->name);

        if (row < 0 || result_flag(match->held, row, HELD_IS_GENERATED) != generated)
            continue;
        if (changelog_table_find_column(match->shape, known->name) != CHANGELOG_NO_COLUMN ||
            !another_leaf_has(match, known)) {
            CL_TRY(alter(match, "DROP", known->name, "", error));
            continue;
        }
        definition_write(&match->records, known);
        if (result_flag(match->held, row, HELD_NOT_NULL) &&
            !result_flag(match->held, row, HELD_IS_IDENTITY))
            CL_TRY(target_allow_nulls(match->copy, match->table, known->name, error));
    }
    return CHANGELOG_OK;
}

/* Each passes through a name of its own, so that two can swap theirs. */
static changelog_status rename_columns(matching *match, changelog_error *error)
{
    CL_AUTO(cl_buffer) away = {0};
    CL_AUTO(cl_buffer) back = {0};

    for (size_t i = 0; i < match->width; i++) {
        const char *name = table_column_name(match->shape, i);
        const definition *known = match->known[i];

        if (known == NULL || strcmp(known->name, name) == 0 || held_row(match, known->name) < 0)
            continue;

        CL_AUTO(cl_buffer) from = name_in_sql(NULL, known->name);
        CL_AUTO(cl_buffer) to = name_in_sql(NULL, name);
        text_format(&away, "ALTER TABLE %s RENAME %s TO changelog_renamed_%zu; ",
                    match->relation.text, from.text, i);
        text_format(&back, "ALTER TABLE %s RENAME changelog_renamed_%zu TO %s; ",
                    match->relation.text, i, to.text);
    }
    if (away.size == 0)
        return CHANGELOG_OK;
    return target_alter(match->copy, match->table, error, "%s%s", text_string(&away),
                        text_string(&back));
}

static bool can_be_identity(const changelog_column *column)
{
    enum { INT8_ID = 20, INT2_ID = 21, INT4_ID = 23 };
    uint32_t type = changelog_column_type_oid(column, CHANGELOG_TYPE_DECLARED);

    return type == INT2_ID || type == INT4_ID || type == INT8_ID;
}

/* If the source has changed the values too, a reload brings them. */
static changelog_status retype(matching *match, const changelog_column *column, int row,
                               changelog_error *error)
{
    const char *held = PQgetvalue(match->held, row, HELD_TYPE);
    const char *wanted = changelog_column_type_name(column, CHANGELOG_TYPE_DECLARED);
    size_t name_size = strcspn(wanted, "(");
    CL_AUTO(cl_buffer) name = name_in_sql(NULL, changelog_column_name(column));
    CL_AUTO(cl_buffer) type = {0};
    CL_AUTO(cl_buffer) clause = {0};
    CL_AUTO(column_default) kept = {0};

    if (strcmp(held, is_passing(match, column) ? "text" : wanted) == 0)
        return CHANGELOG_OK;
    CL_TRY(add_type(match, column, &type, error));
    text_format(&clause, "TYPE %s", text_string(&type));
    if (target_is_careful(match->copy, match->table->base.id))
        CL_TRY(foreign_keys_lift(match->copy, match->table, changelog_column_name(column), error));
    if (result_flag(match->held, row, HELD_IS_GENERATED))
        return alter(match, "ALTER", changelog_column_name(column), text_string(&clause), error);
    if (result_flag(match->held, row, HELD_IS_IDENTITY) && !can_be_identity(column))
        CL_TRY(alter(match, "ALTER", changelog_column_name(column), "DROP IDENTITY", error));
    /* Without USING, the server can spare the rewrite, as for a longer varchar. */
    if ((changelog_column_kind(column) != CHANGELOG_KIND_TEXT ||
         !result_flag(match->held, row, HELD_IS_TEXT)) &&
        (has_users_type(column) || strcspn(held, "(") != name_size ||
         strncmp(held, wanted, name_size) != 0 || strchr(wanted, ' ') != NULL)) {
        text_format(&clause, " USING %s::text::%s", name.text, type.text);
        CL_TRY(
            default_take(match->copy, match->table, changelog_column_name(column), &kept, error));
    }
    CL_TRY(alter(match, "ALTER", changelog_column_name(column), text_string(&clause), error));
    return default_restore(match->copy, match->table, changelog_column_name(column), &kept, error);
}

static changelog_value fill_of(const target *copy, size_t index)
{
    const column_origin *origins = copy->former.origins;

    return origins && origins[index].column == CHANGELOG_NO_COLUMN ? origins[index].fill
                                                                   : (changelog_value){0};
}

static void add_literal(cl_buffer *sql, changelog_value value)
{
    CL_AUTO(cl_buffer) text = {0};

    if (changelog_value_state(value) != CHANGELOG_VALUE) {
        text_add(sql, "NULL");
        return;
    }
    text_set_value(&text, value);
    sql_add_literal(sql, text.text);
}

/* A default that is dropped at once gives the rows their value without a rewrite. */
static changelog_status add_column(matching *match, size_t index, changelog_error *error)
{
    changelog_value fill = fill_of(match->copy, index);
    CL_AUTO(cl_buffer) sql = {0};

    CL_TRY(add_definition(match, index, &sql, error));
    if (fill.vector != NULL && changelog_value_state(fill) == CHANGELOG_VALUE &&
        !match->leaf->skips) {
        CL_AUTO(cl_buffer) name = name_in_sql(NULL, table_column_name(match->shape, index));

        text_add(&sql, " DEFAULT ");
        add_literal(&sql, fill);
        text_format(&sql, "; ALTER TABLE %s ALTER %s DROP DEFAULT", match->relation.text,
                    name.text);
    }
    if (fill.vector != NULL && value_is_known(fill))
        match->copy->former.origins[index].column = index;
    return target_alter(match->copy, match->table, error, "ALTER TABLE %s ADD %s",
                        match->relation.text, text_string(&sql));
}

static void note_lost_column(target *copy, leaf_entry *table)
{
    for (leaf_entry *part = table; part != NULL; part = leaf_after(table, part))
        if (part->may_have_rows)
            target_set_gap(copy, (copied_table *)part, "a column was dropped in the target");
}

static changelog_status follow_column(matching *match, size_t index, changelog_error *error)
{
    const changelog_column *column = changelog_table_column(match->shape, index);
    const definition *known = match->known[index];
    int row = held_row(match, changelog_column_name(column));

    record_column(match, index);
    if (row >= 0 && (is_passing(match, column) || (known != NULL && is_retyped(known, column))))
        return retype(match, column, row, error);
    if (row >= 0)
        return CHANGELOG_OK;
    CL_TRY(add_column(match, index, error));
    if (known != NULL)
        note_lost_column(match->copy, &match->table->base);
    return CHANGELOG_OK;
}

changelog_status columns_follow(target *copy, copied_table *leaf, changelog_error *error)
{
    CL_AUTO(matching) match = matching_of(copy, leaf);

    match.relation = name_in_sql(match.table->place.schema, match.table->place.name);
    pair_columns(&match);
    CL_TRY(await_types(&match, error));
    CL_TRY(read_held(&match, error));

    uint64_t alterations = copy->alterations;
    CL_TRY(drop_expressions(&match, error));
    CL_TRY(drop_columns(&match, true, error));
    CL_TRY(drop_columns(&match, false, error));
    CL_TRY(rename_columns(&match, error));
    if (copy->alterations != alterations)
        CL_TRY(read_held(&match, error));
    for (size_t i = 0; i < match.width; i++)
        CL_TRY(follow_column(&match, i, error));
    keep_records(&match);
    return CHANGELOG_OK;
}

static changelog_status fill_column(target *copy, copied_table *leaf, size_t index,
                                    changelog_error *error)
{
    const bound_column *column = leaf->bound.by_source[index];
    changelog_value fill = fill_of(copy, index);
    CL_AUTO(cl_buffer) value = {0};
    AUTO_RESULT *rows = NULL;

    if (fill.vector == NULL || !value_is_known(fill)) {
        CL_TRY(server_query(copy->db, &rows, error, "SELECT FROM %s%s LIMIT 1", leaf->bound.only,
                            leaf->bound.table));
        if (PQntuples(rows) > 0)
            target_set_gap(copy, leaf, "the log does not say what its rows hold in a new column");
        return CHANGELOG_OK;
    }
    add_literal(&value, fill);
    text_string(&value);
    return server_run(copy->db, error,
                      "UPDATE %s%s SET %s = %s WHERE %s::text IS DISTINCT FROM %s::%s::text",
                      leaf->bound.only, leaf->bound.table, column->name, value.text, column->name,
                      value.text, column->base_type);
}

changelog_status columns_fill(target *copy, copied_table *leaf, changelog_error *error)
{
    const column_origin *origins = copy->former.origins;

    for (size_t i = 0; origins != NULL && !leaf->is_emptied && i < leaf->base.layout.width; i++)
        if (origins[i].column == CHANGELOG_NO_COLUMN && !leaf->bound.by_source[i]->is_generated)
            CL_TRY(fill_column(copy, leaf, i, error));
    return CHANGELOG_OK;
}
