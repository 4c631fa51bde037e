#include "sink/apply/sequences.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/program/notice.h"

enum { FOUND_OWNED, FOUND_BY_NAME, FOUND_CAN_NUMBER, FOUND_SCHEMA };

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

/* The rows may be newer than the value that capture has read. */
static changelog_status number_column(target *copy, copied_table *owner, const char *column,
                                      const char *sequence, changelog_error *error)
{
    CL_AUTO(cl_buffer) table = name_in_sql(owner->place.schema, owner->place.name);
    CL_AUTO(cl_buffer) name = name_in_sql(NULL, column);
    CL_AUTO(cl_buffer) literal = sql_literal(sequence);
    CL_AUTO(cl_buffer) last = {0};

    CL_TRY(server_run(
        copy->db, error,
        "ALTER SEQUENCE %s OWNED BY %s.%s; ALTER TABLE %s ALTER %s SET DEFAULT nextval(%s)",
        sequence, table.text, name.text, table.text, name.text, literal.text));
    for (leaf_entry *part = &owner->base; part != NULL; part = leaf_after(&owner->base, part))
        ((copied_table *)part)->is_ready = false;
    text_format(&last,
                "SELECT CASE WHEN (SELECT seqincrement > 0 FROM pg_sequence WHERE seqrelid = "
                "%s::regclass) THEN max(t.%s) ELSE min(t.%s) END FROM %s AS t",
                literal.text, name.text, name.text, table.text);
    return advance(copy->db, sequence, text_string(&last), error);
}

static changelog_status look_up(target *copy, const copied_table *owner, const definition *column,
                                const definition *sequence, const char *name, PGresult **found,
                                changelog_error *error)
{
    CL_AUTO(cl_buffer)
    table =
        name_as_literal(owner ? owner->place.schema : NULL, owner ? owner->place.name : "pg_class");
    CL_AUTO(cl_buffer) attribute = sql_literal(column ? column->name : "oid");
    CL_AUTO(cl_buffer) literal = sql_literal(name);
    CL_AUTO(cl_buffer) schema = sql_literal(sequence->schema);

    return server_query(copy->db, found, error,
                        "SELECT pg_get_serial_sequence(%s, %s), to_regclass(%s), "
                        " (SELECT NOT atthasdef AND attidentity = '' AND atttypid IN (20, 21, 23) "
                        "  FROM pg_attribute WHERE attrelid = %s::regclass AND attname = %s), "
                        " EXISTS (SELECT FROM pg_namespace WHERE nspname = %s)",
                        table.text, attribute.text, literal.text, table.text, attribute.text,
                        schema.text);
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
static changelog_status follow(target *copy, const definition *sequence, copied_table *owner,
                               changelog_error *error)
{
    const definition *column = owner ? column_of(owner, sequence) : NULL;
    CL_AUTO(cl_buffer)
    name = name_in_sql(column ? owner->place.schema : sequence->schema, sequence->name);
    AUTO_RESULT *found = NULL;

    CL_TRY(look_up(copy, column ? owner : NULL, column, sequence, name.text, &found, error));
    if (!PQgetisnull(found, 0, FOUND_OWNED))
        return pass_value(copy, sequence, PQgetvalue(found, 0, FOUND_OWNED), error);
    if (PQgetisnull(found, 0, FOUND_BY_NAME)) {
        if (column == NULL && (sequence->uses != 0 || copy->selection.tables != NULL ||
                               !result_flag(found, 0, FOUND_SCHEMA)))
            return CHANGELOG_OK;
        CL_TRY(server_run(copy->db, error, "CREATE SEQUENCE %s %s", name.text, sequence->text));
    }
    if (column != NULL && result_flag(found, 0, FOUND_CAN_NUMBER))
        CL_TRY(number_column(copy, owner, column->name, name.text, error));
    return pass_value(copy, sequence, name.text, error);
}

changelog_status sequences_follow(target *copy, changelog_error *error)
{
    const definitions *now = &copy->known.sequences.records;
    definitions *passed = &copy->known.passed_on;
    bool has_changed = !definitions_equal(now, passed);

    if (!has_changed && !copy->has_new_columns)
        return CHANGELOG_OK;
    for (const definition *sequence = now->all; sequence < now->all + now->count; sequence++) {
        const definition *before = definitions_find(passed, sequence->id);
        copied_table *owner = (copied_table *)leaf_find(&copy->rules.leaves, sequence->uses);
        bool is_news =
            before == NULL || !definition_equals(before, sequence) ||
            (owner ? owner->wants_sequences : sequence->uses == 0 && copy->has_new_columns);

        if (!is_news || (sequence->uses != 0 && (owner == NULL || owner->place.name == NULL)))
            continue;

        changelog_status status = follow(copy, sequence, owner, error);
        if (status == CL_ERROR_REFUSED)
            notice_warning("could not advance the sequence \"%s\": %s", sequence->name,
                           error->message);
        else
            CL_TRY(status);
    }
    for (size_t i = 0; i < copy->rules.leaves.count; i++)
        target_entry(copy, i)->wants_sequences = false;
    copy->has_new_columns = false;
    definitions_load(passed, cl_buffer_span(&now->bytes));
    return CHANGELOG_OK;
}
