/*
 * The order is deletes, updates, moves and inserts, so that a unique value is given up before it is
 * taken. A move deletes rows and inserts them again, all the deletes first. It is for what an
 * UPDATE cannot do: rows that may trade unique values, and columns GENERATED ALWAYS AS IDENTITY.
 */
#include "sink/apply/flush.h"

#include <stdlib.h>

#include "sink/apply/copy_in.h"
#include "sink/apply/locate.h"
#include "sink/apply/sequences.h"

typedef enum step { LOCATE, CLEAR, DELETE, UPDATE, MOVE, INSERT, STEPS } step;

static bool may_trade_values(const statement *batch)
{
    return batch->net->has_key ? batch->bound->has_other_unique_index
                               : batch->bound->has_unique_index;
}

/* STEPS if the row needs no write. */
static step step_of_old_row(const statement *batch, const net_row *row)
{
    const binding *bound = batch->bound;
    step chosen = STEPS;

    if (!row->stays)
        return DELETE;
    if (row->is_rekeyed)
        return MOVE;
    for (size_t i = 0; i < batch->net->width; i++) {
        if (row->cells[i] == NO_CELL || !is_written(bound->by_source[i]))
            continue;
        if (bound->by_source[i]->is_identity_always ||
            (batch->net->is_careful && may_trade_values(batch)))
            return MOVE;
        chosen = UPDATE;
    }
    return chosen;
}

static bool takes_step(const statement *batch, const net_row *row, step which)
{
    const net_rows *net = batch->net;

    switch (which) {
    case LOCATE:
        return row->is_old && (net->is_careful || !net->has_key);
    case CLEAR:
        return net->is_careful && net->has_key && row->stays && (!row->is_old || row->is_rekeyed) &&
               !net_key_is_an_origin(net, row);
    case INSERT:
        return !row->is_old && row->stays;
    default:
        return row->is_old && step_of_old_row(batch, row) == which;
    }
}

static changelog_status run_counting(statement *batch, int64_t *rows, changelog_error *error)
{
    AUTO_RESULT *done = NULL;

    CL_TRY(statement_run(batch, &done, error));
    *rows = strtoll(PQcmdTuples(done), NULL, 10);
    return CHANGELOG_OK;
}

static changelog_status fail_missing(changelog_error *error)
{
    return cl_refuse(error, "a row that was to be updated is not in the target");
}

static changelog_status run_for_all(statement *batch, changelog_error *error)
{
    int64_t rows;

    CL_TRY(run_counting(batch, &rows, error));
    return rows < (int64_t)batch->count ? fail_missing(error) : CHANGELOG_OK;
}

static changelog_status settle_missing(statement *batch, flush_outcome *outcome,
                                       changelog_error *error)
{
    CL_TRY(locate_rows(batch, error));
    for (size_t i = 0; i < batch->count; i++) {
        net_row *row = statement_row(batch, i);

        if (row->place[0] != NO_CELL)
            continue;
        outcome->conflicts++;
        if (net_renew(batch->net, row) || !row->stays)
            continue;
        if (!batch->net->is_careful)
            return fail_missing(error);
        row->stays = false;
        outcome->lost_a_row = true;
    }
    return CHANGELOG_OK;
}

static void write_delete(statement *batch, cl_buffer *match)
{
    text_format(&batch->sql, "DELETE FROM %s%s AS t USING ", batch->bound->only,
                batch->bound->table);
    statement_add_source(batch, &batch->sql);
    text_format(&batch->sql, " WHERE %s", text_string(match));
}

/* CLEAR removes rows that the source does not have from the keys that are about to be taken. */
static changelog_status delete_rows(statement *batch, step which, flush_outcome *outcome,
                                    changelog_error *error)
{
    CL_AUTO(cl_buffer) match = {0};
    int64_t rows;

    if (which == CLEAR)
        add_key_match(batch, &match, read_key);
    else
        add_row_match(batch, &match);
    write_delete(batch, &match);
    CL_TRY(run_counting(batch, &rows, error));
    outcome->conflicts += which == CLEAR ? rows : CL_MAX((int64_t)batch->count - rows, 0);
    return CHANGELOG_OK;
}

static size_t count_values(const statement *batch, size_t column)
{
    size_t count = 0;

    for (size_t i = 0; i < batch->count; i++)
        count += statement_row(batch, i)->cells[column] != NO_CELL;
    return count;
}

static void add_input_value(statement *batch, cl_buffer *sql, const bound_column *column)
{
    statement_input(batch, 'c', column->source, wire_type_of(batch->net->kinds[column->source]),
                    read_new_value);
    statement_add_value(sql, 'c', column->source, column);
}

/*
 * Appends the columns' new values: for an update, as assignments to those that some row changes,
 * and for a move, all of them. A row that keeps a large value does not read it.
 */
static void add_new_values(statement *batch, cl_buffer *sql, step which)
{
    size_t *masked = allocated(calloc(batch->net->width + 1, sizeof(size_t)));
    size_t masked_count = 0;

    for (size_t i = 0; i < batch->bound->count; i++) {
        const bound_column *column = &batch->bound->columns[i];
        size_t values = is_written(column) ? count_values(batch, column->source) : 0;

        if (column->is_generated || (which == UPDATE && values == 0))
            continue;
        text_add(sql, sql->size > 0 ? ", " : "");
        if (which == UPDATE)
            text_format(sql, "%s = ", column->name);
        if (values == 0) {
            text_format(sql, "t.%s", column->name);
        } else if (values == batch->count) {
            add_input_value(batch, sql, column);
        } else {
            text_format(sql, "CASE get_bit(s.m, %zu) WHEN 1 THEN ", masked_count);
            add_input_value(batch, sql, column);
            text_format(sql, " ELSE t.%s::%s END", column->name, column->base_type);
            masked[masked_count++] = column->source;
        }
    }
    if (masked_count > 0)
        statement_input_mask(batch, masked, masked_count);
    free(masked);
}

static changelog_status update_rows(statement *batch, changelog_error *error)
{
    CL_AUTO(cl_buffer) assignments = {0};
    CL_AUTO(cl_buffer) match = {0};

    add_new_values(batch, &assignments, UPDATE);
    add_row_match(batch, &match);
    text_format(&batch->sql, "UPDATE %s%s AS t SET %s FROM ", batch->bound->only,
                batch->bound->table, text_string(&assignments));
    statement_add_source(batch, &batch->sql);
    text_format(&batch->sql, " WHERE %s", text_string(&match));
    return run_for_all(batch, error);
}

/* `all` includes the columns that only the target has. */
static void write_insert(statement *batch, bool all)
{
    size_t count = 0;

    text_format(&batch->sql, "INSERT INTO %s ", batch->bound->table);
    for (size_t i = 0; i < batch->bound->count; i++) {
        const bound_column *column = &batch->bound->columns[i];

        if (all ? !column->is_generated : is_written(column))
            text_format(&batch->sql, "%s%s", count++ ? ", " : "(", column->name);
    }
    text_format(&batch->sql, "%s SELECT ", count ? ") OVERRIDING SYSTEM VALUE" : "");
}

/* Counting the deleted rows makes the server finish the DELETE before it inserts the first. */
static changelog_status move_rows(statement *batch, changelog_error *error)
{
    CL_AUTO(cl_buffer) values = {0};
    CL_AUTO(cl_buffer) match = {0};

    add_new_values(batch, &values, MOVE);
    add_row_match(batch, &match);
    text_add(&batch->sql, "WITH gone AS (");
    write_delete(batch, &match);
    text_format(&batch->sql, " RETURNING %s) ", text_string(&values));
    write_insert(batch, true);
    text_add(&batch->sql, "* FROM gone WHERE (SELECT count(*) FROM gone) > 0");
    return run_for_all(batch, error);
}

/* The log does not have a generated column's expression, but a reload follows when that changes. */
static bool checks_generated(const binding *bound, const net_rows *net)
{
    return net->is_reload && bound->has_generated;
}

/* `batch` has an INSERT, which becomes a part of a query. */
static changelog_status insert_and_compare(statement *batch, flush_outcome *outcome,
                                           changelog_error *error)
{
    CL_AUTO(cl_buffer) computed = {0};
    CL_AUTO(cl_buffer) given = {0};
    AUTO_RESULT *differing = NULL;

    for (size_t i = 0; i < batch->net->width; i++) {
        const bound_column *column = batch->bound->by_source[i];

        if (!column->is_generated)
            continue;
        text_format(&computed, "%s, ", column->name);
        add_input_value(batch, &given, column);
        text_format(&given, "::%s, ", column->type);
    }
    text_format(&batch->sql,
                " RETURNING ROW(%s0)::text COLLATE \"C\") "
                "TABLE inserted EXCEPT ALL SELECT ROW(%s0)::text FROM ",
                text_string(&computed), text_string(&given));
    statement_add_source(batch, &batch->sql);
    text_add(&batch->sql, " LIMIT 1");
    CL_TRY(statement_run(batch, &differing, error));
    outcome->computes_otherwise = PQntuples(differing) > 0;
    return CHANGELOG_OK;
}

static changelog_status insert_rows(statement *batch, flush_outcome *outcome,
                                    changelog_error *error)
{
    const bound_column *columns = batch->bound->columns, *end = columns + batch->bound->count;
    bool compares = checks_generated(batch->bound, batch->net);
    const char *separator = "";

    if (!compares && copy_in_is_possible(batch->bound)) {
        CL_TRY(copy_in_begin(batch->db, batch->bound, error));
        copy_in_rows(batch->db, batch->bound, batch->net);
        return copy_in_end(batch->db, error);
    }
    text_add(&batch->sql, compares ? "WITH inserted AS (" : "");
    write_insert(batch, false);
    for (const bound_column *each = columns; each < end; each++) {
        if (!is_written(each))
            continue;
        text_add(&batch->sql, separator);
        add_input_value(batch, &batch->sql, each);
        separator = ", ";
    }
    text_add(&batch->sql, " FROM ");
    statement_add_source(batch, &batch->sql);
    return compares ? insert_and_compare(batch, outcome, error) : statement_run(batch, NULL, error);
}

/* Updates keep the source's order if one of them may give up a unique value for another. */
static bool is_worth_sorting(const statement *batch, step which)
{
    return batch->net->has_key && which != CLEAR && which != INSERT &&
           (which != UPDATE || !may_trade_values(batch));
}

static changelog_status take_step(statement *batch, step which, flush_outcome *outcome,
                                  changelog_error *error)
{
    for (size_t i = 0; i < batch->net->count; i++)
        if (takes_step(batch, net_row_at(batch->net, i), which))
            statement_pick(batch, net_row_at(batch->net, i));
    if (batch->count == 0)
        return CHANGELOG_OK;
    if (is_worth_sorting(batch, which))
        statement_sort(batch);
    switch (which) {
    case LOCATE:
        return settle_missing(batch, outcome, error);
    case UPDATE:
        return update_rows(batch, error);
    case MOVE:
        return move_rows(batch, error);
    case INSERT:
        return insert_rows(batch, outcome, error);
    default:
        return delete_rows(batch, which, outcome, error);
    }
}

static void note_numbers(bound_column *column, const net_rows *net)
{
    for (size_t i = 0; i < net->count; i++) {
        const uint8_t *cell = net_cell(net, net_row_at(net, i)->cells[column->source]);

        if (wire_is_null(cell))
            continue;

        int64_t number = wire_integer(cell);
        if (!column->has_numbers ||
            (column->ascends ? number > column->furthest : number < column->furthest)) {
            column->furthest = number;
            column->has_numbers = column->is_due = true;
        }
    }
}

static void note_all_numbers(binding *bound, const net_rows *net)
{
    for (size_t i = 0; i < bound->count; i++)
        if (bound->columns[i].sequence != NULL)
            note_numbers(&bound->columns[i], net);
}

/* The source's sequences have given out at least the numbers that its rows have. */
static changelog_status pass_numbers(session *db, binding *bound, changelog_error *error)
{
    for (bound_column *each = bound->columns; each < bound->columns + bound->count; each++) {
        if (each->is_due)
            CL_TRY(sequence_advance(db, each->sequence, each->furthest, error));
        each->is_due = false;
    }
    return CHANGELOG_OK;
}

bool flush_can_stream(const binding *bound, const net_rows *net)
{
    return !net->is_careful && !net->has_old_rows && !checks_generated(bound, net) &&
           copy_in_is_possible(bound);
}

changelog_status flush_to_stream(session *db, binding *bound, const net_rows *net, bool is_open,
                                 changelog_error *error)
{
    if (!is_open)
        CL_TRY(copy_in_begin(db, bound, error));
    copy_in_rows(db, bound, net);
    note_all_numbers(bound, net);
    return CHANGELOG_OK;
}

changelog_status flush_end_stream(session *db, binding *bound, changelog_error *error)
{
    CL_TRY(copy_in_end(db, error));
    return pass_numbers(db, bound, error);
}

changelog_status flush_rows(session *db, binding *bound, net_rows *net, flush_outcome *outcome,
                            changelog_error *error)
{
    for (step which = LOCATE; which < STEPS; which++) {
        CL_AUTO(statement) batch = {.db = db, .bound = bound, .net = net};

        if (which == CLEAR && net->is_careful && net->has_key)
            net_index_origins(net);
        CL_TRY(take_step(&batch, which, outcome, error));
    }
    note_all_numbers(bound, net);
    return pass_numbers(db, bound, error);
}
