#include "sink/apply/pairing.h"

#include <inttypes.h>

#include "sink/apply/names.h"

#define PASSING_NAME "changelog_renamed"

enum { HELD_SCHEMA, HELD_NAME, HELD_STANDS_FOR };

void pairing_free(pairing *pair)
{
    cl_buffer_free(&pair->table_literal);
    cl_buffer_free(&pair->column_literal);
    table_name_free(&pair->held);
    cl_buffer_free(&pair->name);
}

static void hold(pairing *pair, const char *schema, const char *name)
{
    table_name_set(&pair->held, schema, name);
    cl_buffer_free(&pair->name);
    pair->name = name_in_sql(schema, name);
}

static const definition *column_of(const copied_table *owner, const definition *sequence)
{
    for (size_t i = 0; i < owner->columns.count; i++)
        if (owner->columns.all[i].id == sequence->number)
            return &owner->columns.all[i];
    return NULL;
}

pairing pairing_of(target *copy, const definition *sequence, copied_table *owner)
{
    const definition *column = owner ? column_of(owner, sequence) : NULL;

    if (column == NULL)
        return (pairing){copy, .sequence = sequence};
    return (pairing){copy,
                     sequence,
                     column,
                     owner,
                     name_as_literal(owner->place.schema, owner->place.name),
                     .column_literal = sql_literal(column->name)};
}

/* A sequence is dropped with its column, so it must belong to the same one as in the source. */
static changelog_status follow_owner(const pairing *pair, changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = sql_literal(pair->name.text);
    CL_AUTO(cl_buffer) wanted = {0};
    AUTO_RESULT *sql = NULL;

    if (pair->owner != NULL)
        text_format(&wanted, "attrelid = %s::regclass AND attname = %s", pair->table_literal.text,
                    pair->column_literal.text);
    CL_TRY(server_query(
        pair->copy->db, &sql, error,
        "SELECT format('ALTER SEQUENCE %%s OWNED BY NONE; ', s) || CASE WHEN t.oid IS NULL THEN '' "
        " ELSE format('ALTER SEQUENCE %%s OWNER TO %%s; ALTER SEQUENCE %%1$s OWNED BY "
        "  %%3$s.%%4$I', s, relowner::regrole, t.oid::regclass, attname) END "
        "FROM (SELECT %s::regclass) AS v (s) LEFT JOIN pg_depend ON " OWNERSHIP " AND objid = s "
        "LEFT JOIN pg_attribute ON %s LEFT JOIN pg_class AS t ON t.oid = attrelid "
        "WHERE (refobjid, refobjsubid) IS DISTINCT FROM (attrelid, attnum::int) "
        "AND deptype IS DISTINCT FROM 'i'",
        literal.text, pair->owner ? text_string(&wanted) : "false"));
    return PQntuples(sql) > 0 ? server_run(pair->copy->db, error, "%s", PQgetvalue(sql, 0, 0))
                              : CHANGELOG_OK;
}

/*
 * The candidates are the column's own sequence, the recorded one, and the one of that name unless
 * it is another column's. The first wins that stands for no other sequence of the source.
 */
changelog_status pairing_find(pairing *pair, changelog_error *error)
{
    const definition *sequence = pair->sequence;
    CL_AUTO(cl_buffer) name = name_as_literal(sequence->schema, sequence->name);
    CL_AUTO(cl_buffer) own = {0};
    AUTO_RESULT *held = NULL;

    if (pair->owner != NULL)
        text_format(&own, "pg_get_serial_sequence(%s, %s)", pair->table_literal.text,
                    pair->column_literal.text);
    CL_TRY(
        server_query(pair->copy->db, &held, error,
                     "SELECT nspname, relname, id FROM (VALUES (1, %s::regclass), "
                     " (2, (SELECT sequence FROM changelog.sequences WHERE id = '%" PRIu32 "')), "
                     " (3, to_regclass(%s))) AS v (rank, candidate) "
                     "JOIN pg_class AS c ON c.oid = candidate AND relkind = 'S' "
                     "JOIN pg_namespace AS n ON n.oid = relnamespace "
                     "LEFT JOIN changelog.sequences ON sequence = candidate WHERE rank < 3 OR %s "
                     " OR NOT EXISTS (SELECT FROM pg_depend WHERE " OWNERSHIP " AND objid = c.oid) "
                     "ORDER BY rank",
                     pair->owner ? text_string(&own) : "NULL", sequence->id, name.text,
                     pair->owner ? "false" : "true"));
    for (int row = 0; row < PQntuples(held); row++) {
        uint32_t id = result_id(held, row, HELD_STANDS_FOR);

        if (id != 0 && id != sequence->id &&
            definitions_find(&pair->copy->known.sequences.records, id))
            continue;
        hold(pair, PQgetvalue(held, row, HELD_SCHEMA), PQgetvalue(held, row, HELD_NAME));
        pair->is_recorded = id == sequence->id;
        break;
    }
    return CHANGELOG_OK;
}

static void add_record(cl_buffer *sql, const pairing *pair, const char *name)
{
    CL_AUTO(cl_buffer) literal = sql_literal(name);
    CL_AUTO(cl_buffer) source = sql_literal(outline_source(&pair->copy->known.sequences));
    uint32_t id = pair->sequence->id;

    text_format(sql,
                "DELETE FROM changelog.sequences WHERE id = '%" PRIu32 "' "
                "OR sequence = %s::regclass; "
                "INSERT INTO changelog.sequences VALUES ('%" PRIu32 "', %s, %s)",
                id, literal.text, id, source.text, literal.text);
}

/*
 * It passes through a name of its own. Its present one may be taken in the other schema, and CREATE
 * would refuse the name of an enum, which RENAME allows.
 */
static void add_naming(cl_buffer *sql, const pairing *pair)
{
    const definition *sequence = pair->sequence;
    const char *from = pair->held.name ? pair->held.schema : sequence->schema;
    CL_AUTO(cl_buffer) passing = name_in_sql(from, PASSING_NAME);
    CL_AUTO(cl_buffer) schema = name_in_sql(NULL, sequence->schema);
    CL_AUTO(cl_buffer) name = name_in_sql(NULL, sequence->name);

    if (pair->held.name != NULL)
        text_format(sql, "ALTER SEQUENCE %s RENAME TO " PASSING_NAME "; ", pair->name.text);
    else
        text_format(sql, "CREATE SEQUENCE %s %s; ", passing.text, sequence->text);
    if (strcmp(from, sequence->schema) != 0)
        text_format(sql, "ALTER SEQUENCE %s OWNED BY NONE; ALTER SEQUENCE %s SET SCHEMA %s; ",
                    passing.text, passing.text, schema.text);
    text_format(sql, "ALTER SEQUENCE %s." PASSING_NAME " RENAME TO %s; ", schema.text, name.text);
}

/* A sequence that a column owns changes its schema only with its table. */
static changelog_status take_name(pairing *pair, changelog_error *error)
{
    target *copy = pair->copy;
    const definition *sequence = pair->sequence;
    CL_AUTO(cl_buffer) name = name_in_sql(sequence->schema, sequence->name);
    CL_AUTO(cl_buffer) sql = {0};

    pair->must_wait = target_holder(copy, sequence->schema, sequence->name) != NULL ||
                      (pair->owner && strcmp(pair->owner->place.schema, sequence->schema) != 0);
    if (pair->must_wait)
        return CHANGELOG_OK;
    CL_TRY(target_create_schema(copy, sequence->schema, error));
    CL_TRY(names_vacate(copy, sequence->schema, sequence->name, error));
    add_naming(&sql, pair);
    add_record(&sql, pair, name.text);
    CL_TRY(server_run(copy->db, error, "%s", text_string(&sql)));
    if (pair->held.name != NULL)
        target_rebind_all(copy);
    hold(pair, sequence->schema, sequence->name);
    return CHANGELOG_OK;
}

changelog_status pairing_follow(pairing *pair, changelog_error *error)
{
    const definition *sequence = pair->sequence;
    CL_AUTO(cl_buffer) sql = {0};

    if (pair->held.name != NULL && !pair->is_recorded) {
        add_record(&sql, pair, pair->name.text);
        CL_TRY(server_run(pair->copy->db, error, "%s", text_string(&sql)));
    }
    if (!table_name_is(&pair->held, sequence->schema, sequence->name))
        CL_TRY(take_name(pair, error));
    return pair->must_wait ? CHANGELOG_OK : follow_owner(pair, error);
}

changelog_status pairings_tidy(target *copy, changelog_error *error)
{
    CL_AUTO(cl_buffer) source = sql_literal(outline_source(&copy->known.sequences));

    return server_run(copy->db, error,
                      "DELETE FROM changelog.sequences WHERE source <> %s "
                      "OR NOT EXISTS (SELECT FROM pg_sequence WHERE seqrelid = sequence)",
                      source.text);
}
