#include "capture/pgoutput/generated.h"

#include <inttypes.h>
#include <stdlib.h>

#include "capture/catalog/value_text.h"
#include "common/program/notice.h"

typedef struct formula_query {
    cl_buffer outputs; /* one for each formula */
    cl_buffer inputs;  /* each casts a column of text to what the expressions expect */
    id_list sources;   /* of those columns, in a wire_row */
    bool has_warned;
} formula_query;

/* A base type or an enum, or an array of a built-in one. Reading any other may run a constraint. */
#define IS_PLAIN(type)                                                                             \
    "(SELECT typtype IN ('b', 'e') AND typelem < 16384 OR oid < 16384 FROM pg_type WHERE oid "     \
    "= " type ")"

enum { NUMBER, EXPRESSION, INPUT_NUMBER, INPUT_NAME, INPUT_COLLATION };

/*
 * A row for each expression and each column that it reads. A table's owner must not get to run code
 * as capture's role, so this leaves out expressions that call anything but C functions. Spelling an
 * expression takes a lock, for which the stream does not wait long.
 */
static const char expressions[] = "SET LOCAL lock_timeout = '2s'; " TEXT_SETTINGS(
    "SET LOCAL") "SELECT adnum, pg_get_expr(adbin, adrelid), attnum, quote_ident(attname), "
                 " ' COLLATE ' || nullif(attcollation, 0)::regcollation FROM pg_attrdef "
                 "LEFT JOIN pg_attribute ON attrelid = adrelid AND strpos(adbin, ':varattno ' || "
                 "attnum || ' ') > 0 "
                 "WHERE adbin !~ 'COERCETODOMAIN' AND NOT EXISTS ("
                 " SELECT FROM regexp_matches(adbin, 'funcid ([0-9]+)', 'g') AS m JOIN pg_proc AS "
                 "p ON p.oid = m[1]::oid "
                 " JOIN pg_language AS l ON l.oid = prolang WHERE p.oid >= 16384 AND lanname NOT "
                 "IN ('c', 'internal')) "
                 "AND NOT EXISTS (SELECT FROM regexp_matches(adbin, ':(?:result|const|var)type "
                 "([0-9]+)', 'g') AS m "
                 " JOIN pg_type AS t ON t.oid = m[1]::oid WHERE NOT " IS_PLAIN(
                     "coalesce(nullif(t.typbasetype, 0), t.oid)") " OR t.typtype = 'd' AND "
                                                                  "strpos(adbin, ':vartype ' || "
                                                                  "t.oid || ' ') = 0) AND adrelid "
                                                                  "= ";

void formula_query_free(formula_query *query)
{
    if (query == NULL)
        return;
    cl_buffer_free(&query->outputs);
    cl_buffer_free(&query->inputs);
    id_list_free(&query->sources);
    free(query);
}

/* Returns false if that column is not sent. */
static bool add_input(const table_draft *draft, const PGresult *rows, int row, formula_query *query,
                      formula *each)
{
    size_t index = column_with_number(draft, result_id(rows, row, INPUT_NUMBER));

    if (index != CHANGELOG_NO_COLUMN)
        index = column_with_id(&draft->description, draft->now->description.columns[index].id);
    if (index == CHANGELOG_NO_COLUMN || draft->sources[index] >= draft->said->count)
        return false;

    uint32_t source = (uint32_t)draft->sources[index];
    id_list_add(&each->inputs, source);
    if (id_list_has(&query->sources, source))
        return true;
    id_list_add(&query->sources, source);
    text_format(&query->inputs, ", column%zu::%s%s AS %s", query->sources.count + 1,
                draft->description.columns[index].types[CHANGELOG_TYPE_BASE].name,
                PQgetvalue(rows, row, INPUT_COLLATION), PQgetvalue(rows, row, INPUT_NAME));
    return true;
}

changelog_status formulas_prepare(const table_draft *draft, translation *made,
                                  changelog_error *error)
{
    AUTO_RESULT *rows = NULL;
    session *db = draft->ask->db;

    if (made->formula_count == 0)
        return CHANGELOG_OK;
    if (server_query(db, &rows, error, "%s'%" PRIu32 "' ORDER BY 1", expressions,
                     draft->said->relation.id) != CHANGELOG_OK)
        return db->sqlstate[0] ? CHANGELOG_OK : error->code;
    made->query = allocated(calloc(1, sizeof(formula_query)));
    for (formula *each = made->formulas; each < made->formulas + made->formula_count; each++) {
        row_range own = rows_of(rows, each->number);

        each->is_usable = own.first < own.end && !PQgetisnull(rows, own.first, EXPRESSION);
        for (int row = own.first; row < own.end && !PQgetisnull(rows, row, INPUT_NUMBER); row++)
            each->is_usable &= add_input(draft, rows, row, made->query, each);
        text_format(&made->query->outputs, "%s(%s)::%s", each == made->formulas ? "" : ", ",
                    each->is_usable ? PQgetvalue(rows, own.first, EXPRESSION) : "NULL",
                    each->is_usable ? each->type : "text");
    }
    return CHANGELOG_OK;
}

void computation_ask(computation *work, const translation *made, const wire_row *row)
{
    CL_AUTO(cl_buffer) text = {0};

    if (made->query == NULL)
        return;
    text_format(&work->values, "%s(%d", work->asked > 0 ? ", " : "", work->asked);
    for (size_t i = 0; i < made->query->sources.count; i++) {
        const cl_cell *cell = &row->cells[made->query->sources.ids[i]];

        text_add(&work->values, cell->tag == CL_STR ? ", " : ", NULL::text");
        if (cell->tag != CL_STR)
            continue;
        text.size = 0;
        text_add_bytes(&text, (const char *)cell->bytes, cell->size);
        sql_add_literal(&work->values, text_string(&text));
    }
    text_add_char(&work->values, ')');
    work->asked++;
}

changelog_status computation_run(computation *work, inquiry *ask, const translation *made,
                                 changelog_error *error)
{
    formula_query *query = made->query;

    if (work->asked == 0)
        return CHANGELOG_OK;

    changelog_status status = server_query(
        ask->db, &work->answer, error,
        TEXT_SETTINGS("SET LOCAL") "SET LOCAL jit = off; SELECT %s FROM (SELECT column1 AS xmin%s "
                                   "FROM (VALUES %s) AS v) AS t ORDER BY t.xmin",
        text_string(&query->outputs), text_string(&query->inputs), text_string(&work->values));
    if (status == CHANGELOG_OK || ask->db->sqlstate[0] == '\0')
        return status;
    if (!query->has_warned)
        notice_warning("could not compute the generated columns of \"%s\": %s",
                       changelog_table_name(made->shape, CHANGELOG_LEAF), error->message);
    query->has_warned = true;
    return CHANGELOG_OK;
}

void computation_fill(computation *work, const translation *made, wire_row *row)
{
    for (size_t i = 0; i < made->formula_count; i++) {
        const formula *each = &made->formulas[i];
        cl_cell *cell = &row->cells[row->count + i];
        size_t tags[CELL_UNKNOWN] = {0};

        for (size_t k = 0; k < each->inputs.count; k++)
            tags[row->cells[each->inputs.ids[k]].tag]++;
        if (each->is_usable && tags[CL_ABSENT] > 0 && tags[CL_ABSENT] == each->inputs.count)
            cell->tag = CL_ABSENT;
        else if (!each->is_usable || work->answer == NULL || tags[CL_ABSENT] + tags[CL_BIN] > 0)
            cell->tag = CELL_UNKNOWN;
        else if (PQgetisnull(work->answer, work->answered, (int)i))
            cell->tag = CL_NULL;
        else
            cl_set_string(cell, CL_STR,
                          cl_span_of(PQgetvalue(work->answer, work->answered, (int)i)));
    }
    work->answered++;
}

void computation_free(computation *work)
{
    cl_buffer_free(&work->values);
    result_free(&work->answer);
    *work = (computation){0};
}
