#include "sink/apply/sequences.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/program/notice.h"
#include "sink/apply/pairing.h"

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
    *answer = pair->owner != NULL || pair->held.name != NULL;
    if (*answer || pair->copy->selection.tables != NULL)
        return CHANGELOG_OK;
    return target_has_schema(pair->copy, pair->sequence->schema, answer, error);
}

/* The value comes first, since it matters more than the name, and takes fewer privileges. */
static changelog_status follow(pairing *pair, changelog_error *error)
{
    const definition *sequence = pair->sequence;
    bool wanted;

    CL_TRY(pairing_find(pair, error));

    bool is_new = pair->held.name == NULL;
    if (!is_new)
        CL_TRY(pass_value(pair->copy, sequence, pair->name.text, error));
    if (sequence->uses != 0 && pair->owner == NULL)
        return CHANGELOG_OK;
    CL_TRY(is_wanted(pair, &wanted, error));
    if (!wanted)
        return CHANGELOG_OK;
    CL_TRY(pairing_follow(pair, error));
    if (pair->must_wait)
        return CHANGELOG_OK;
    if (pair->owner != NULL)
        CL_TRY(number_column(pair, error));
    return is_new ? pass_value(pair->copy, sequence, pair->name.text, error) : CHANGELOG_OK;
}

/* Otherwise the log has yet to rename it, or the id is from before --new-source. */
static bool has_present_name(const target *copy, const copied_table *table)
{
    const definition *now = definitions_find(&copy->known.tables.records, table->base.id);

    return now != NULL && table_name_is(&table->place, now->schema, now->name);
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
    if (!is_news || sequence->kind != DEFINES_SEQUENCE ||
        (sequence->uses != 0 && (owner == NULL || owner->place.name == NULL)))
        return CHANGELOG_OK;
    *is_passed = owner == NULL || has_present_name(copy, owner);
    if (!*is_passed)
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
    if (strcmp(outline_source(&copy->known.sequences), outline_source(&copy->known.tables)) != 0)
        return CHANGELOG_OK;
    CL_TRY(pairings_tidy(copy, error));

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
