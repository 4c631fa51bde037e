#include "sink/apply/sequences.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/program/notice.h"
#include "sink/apply/names.h"

#define PASSING_NAME "changelog_renamed"

enum { HELD_SCHEMA, HELD_NAME, HELD_STANDS_FOR };

/* A sequence of the source, and the target's that stands for it. */
typedef struct pairing {
    target *copy;
    const definition *sequence;
    const definition *column; /* that it belongs to, if the target has that */
    copied_table *owner;      /* the column's table */
    cl_buffer table_literal, column_literal;
    table_name held;
    cl_buffer name; /* `held`, in SQL */
    bool is_recorded;
    bool must_wait; /* for a table that the log has yet to move or drop */
} pairing;

static void pairing_free(pairing *pair)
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

/* `number` is SQL. */
static changelog_status advance(session *db, const char *sequence, const char *number,
                                changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = sql_literal(sequence);

    return server_run(
        db, error,
        "SELECT setval(seqrelid, n) FROM %s, pg_sequence, (SELECT (%s)::int8) AS v (n) "
        "WHERE seqrelid = %s::regclass AND n BETWEEN seqmin AND seqmax "
        "AND CASE WHEN seqincrement > 0 THEN n >= last_value ELSE n <= last_value END",
        sequence, number, literal.text);
}

changelog_status sequence_advance(session *db, const char *sequence, int64_t number,
                                  changelog_error *error)
{
    CL_AUTO(cl_buffer) text = {0};

    text_format(&text, "%" PRId64, number);
    return advance(db, sequence, text_string(&text), error);
}

static const definition *column_of(const copied_table *owner, const definition *sequence)
{
    for (size_t i = 0; i < owner->columns.count; i++)
        if (owner->columns.all[i].id == sequence->number)
            return &owner->columns.all[i];
    return NULL;
}

static pairing pairing_of(target *copy, const definition *sequence, copied_table *owner)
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
        "%%3$s.%%4$I', "
        "  s, relowner::regrole, t.oid::regclass, attname) END "
        "FROM (SELECT %s::regclass) AS v (s) LEFT JOIN pg_depend ON " OWNERSHIP " AND objid = s "
        "LEFT JOIN pg_attribute ON %s LEFT JOIN pg_class AS t ON t.oid = attrelid "
        "WHERE (refobjid, refobjsubid) IS DISTINCT FROM (attrelid, attnum::int) "
        "AND deptype IS DISTINCT FROM 'i'",
        literal.text, pair->owner ? text_string(&wanted) : "false"));
    return PQntuples(sql) > 0 ? server_run(pair->copy->db, error, "%s", PQgetvalue(sql, 0, 0))
                              : CHANGELOG_OK;
}

/* The rows may be newer than the value that capture has read. */
static changelog_status number_column(const pairing *pair, changelog_error *error)
{
    session *db = pair->copy->db;
    copied_table *owner = pair->owner;
    CL_AUTO(cl_buffer) table = place_in_sql(owner);
    CL_AUTO(cl_buffer) name = name_in_sql(NULL, pair->column->name);
    CL_AUTO(cl_buffer) literal = sql_literal(pair->name.text);
    CL_AUTO(cl_buffer) last = {0};
    AUTO_RESULT *bare = NULL;

    CL_TRY(server_query(db, &bare, error,
                        "SELECT FROM pg_attribute WHERE attrelid = %s::regclass AND attname = %s "
                        "AND NOT atthasdef AND attidentity = '' AND atttypid IN (20, 21, 23)",
                        pair->table_literal.text, pair->column_literal.text));
    if (PQntuples(bare) == 0)
        return CHANGELOG_OK;
    CL_TRY(server_run(db, error, "ALTER TABLE %s ALTER %s SET DEFAULT nextval(%s)", table.text,
                      name.text, literal.text));
    for (leaf_entry *part = &owner->base; part != NULL; part = leaf_after(&owner->base, part))
        ((copied_table *)part)->is_ready = false;
    text_format(&last,
                "SELECT CASE WHEN (SELECT seqincrement > 0 FROM pg_sequence WHERE seqrelid = "
                "%s::regclass) THEN max(t.%s) ELSE min(t.%s) END FROM %s AS t",
                literal.text, name.text, name.text, table.text);
    return advance(db, pair->name.text, text_string(&last), error);
}

/*
 * The candidates are the column's own sequence, the recorded one, and the one of that name unless
 * it is another column's. The first wins that stands for no other sequence of the source.
 */
static changelog_status find(pairing *pair, changelog_error *error)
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

        if (id != sequence->id && definitions_find(&pair->copy->known.sequences.records, id))
            continue;
        hold(pair, PQgetvalue(held, row, HELD_SCHEMA), PQgetvalue(held, row, HELD_NAME));
        pair->is_recorded = id == sequence->id;
        break;
    }
    return CHANGELOG_OK;
}

static void add_record(cl_buffer *sql, uint32_t id, const char *name)
{
    CL_AUTO(cl_buffer) literal = sql_literal(name);

    text_format(sql,
                "DELETE FROM changelog.sequences WHERE id = '%" PRIu32
                "' OR sequence = %s::regclass; "
                "INSERT INTO changelog.sequences VALUES ('%" PRIu32 "', %s)",
                id, literal.text, id, literal.text);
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

/* Creates the sequence, or gives it the source's name. One that a column owns moves with its table.
 */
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
    add_record(&sql, sequence->id, name.text);
    CL_TRY(server_run(copy->db, error, "%s", text_string(&sql)));
    if (pair->held.name != NULL)
        target_rebind_all(copy);
    hold(pair, sequence->schema, sequence->name);
    return CHANGELOG_OK;
}

/* The source may have made a sequence longer, as when its column became a bigint. */
static changelog_status pass_value(target *copy, const definition *sequence, const char *name,
                                   changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = sql_literal(name);
    int64_t value = strtoll(sequence->more, NULL, 10);
    AUTO_RESULT *fits = NULL;

    if (sequence->more[0] == '\0')
        return CHANGELOG_OK;
    CL_TRY(server_query(copy->db, &fits, error,
                        "SELECT FROM pg_sequence WHERE seqrelid = %s::regclass "
                        "AND '%" PRId64 "' BETWEEN seqmin AND seqmax",
                        literal.text, value));
    if (PQntuples(fits) == 0)
        CL_TRY(server_run(copy->db, error, "ALTER SEQUENCE %s AS bigint %s", name, sequence->text));
    return sequence_advance(copy->db, name, value, error);
}

/* One that belongs to no column is created only in a schema that is there, and without filters. */
static changelog_status is_wanted(const pairing *pair, bool *answer, changelog_error *error)
{
    CL_AUTO(cl_buffer) schema = sql_literal(pair->sequence->schema);
    AUTO_RESULT *found = NULL;

    *answer = pair->owner != NULL || pair->held.name != NULL;
    if (*answer || pair->copy->selection.tables != NULL)
        return CHANGELOG_OK;
    CL_TRY(server_query(pair->copy->db, &found, error,
                        "SELECT FROM pg_namespace WHERE nspname = %s", schema.text));
    *answer = PQntuples(found) > 0;
    return CHANGELOG_OK;
}

/* The value comes first, since it matters more than the name, and takes fewer privileges. */
static changelog_status follow(pairing *pair, changelog_error *error)
{
    const definition *sequence = pair->sequence;
    CL_AUTO(cl_buffer) sql = {0};
    bool wanted;

    CL_TRY(find(pair, error));

    bool is_new = pair->held.name == NULL;
    if (!is_new)
        CL_TRY(pass_value(pair->copy, sequence, pair->name.text, error));
    if (sequence->uses != 0 && pair->owner == NULL)
        return CHANGELOG_OK;
    CL_TRY(is_wanted(pair, &wanted, error));
    if (!wanted)
        return CHANGELOG_OK;
    if (!is_new && !pair->is_recorded) {
        add_record(&sql, sequence->id, pair->name.text);
        CL_TRY(server_run(pair->copy->db, error, "%s", text_string(&sql)));
    }
    if (!table_name_is(&pair->held, sequence->schema, sequence->name))
        CL_TRY(take_name(pair, error));
    if (pair->must_wait)
        return CHANGELOG_OK;
    CL_TRY(follow_owner(pair, error));
    if (pair->owner != NULL)
        CL_TRY(number_column(pair, error));
    return is_new ? pass_value(pair->copy, sequence, pair->name.text, error) : CHANGELOG_OK;
}

/* `*is_passed` tells whether nothing is left to do for it, until it changes. */
static changelog_status pass_on(target *copy, const definition *sequence, const definition *before,
                                bool *is_passed, changelog_error *error)
{
    copied_table *owner = (copied_table *)leaf_find(&copy->rules.leaves, sequence->uses);
    bool is_news = before == NULL || !definition_equals(before, sequence) ||
                   (owner ? owner->wants_sequences
                          : sequence->uses == 0 && (copy->has_new_columns || copy->has_dropped));

    *is_passed = true;
    if (!is_news || (sequence->uses != 0 && (owner == NULL || owner->place.name == NULL)))
        return CHANGELOG_OK;

    CL_AUTO(pairing) pair = pairing_of(copy, sequence, owner);
    changelog_status status = follow(&pair, error);
    *is_passed = !pair.must_wait;
    if (status != CL_ERROR_REFUSED)
        return status;
    notice_warning("could not follow the sequence \"%s\": %s", sequence->name, error->message);
    return CHANGELOG_OK;
}

changelog_status sequences_follow(target *copy, changelog_error *error)
{
    const definitions *now = &copy->known.sequences.records;
    bool has_new_schema = copy->has_new_columns || copy->has_dropped;
    CL_AUTO(cl_buffer) passed = {0};

    if (definitions_equal(now, &copy->known.passed_on) && !has_new_schema)
        return CHANGELOG_OK;
    if (has_new_schema)
        CL_TRY(server_run(copy->db, error,
                          "DELETE FROM changelog.sequences "
                          "WHERE NOT EXISTS (SELECT FROM pg_sequence WHERE seqrelid = sequence)"));

    CL_AUTO(definitions) before = copy->known.passed_on;
    copy->known.passed_on = (definitions){0};
    for (const definition *sequence = now->all; sequence < now->all + now->count; sequence++) {
        bool is_passed;

        CL_TRY(pass_on(copy, sequence, definitions_find(&before, sequence->id), &is_passed, error));
        if (is_passed)
            definition_write(&passed, sequence);
    }
    for (size_t i = 0; i < copy->rules.leaves.count; i++)
        target_entry(copy, i)->wants_sequences = false;
    copy->has_new_columns = false;
    definitions_load(&copy->known.passed_on, cl_buffer_span(&passed));
    return CHANGELOG_OK;
}
