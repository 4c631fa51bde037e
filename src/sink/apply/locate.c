#include "sink/apply/locate.h"

#include <stdlib.h>

static const bound_column *key_column(const statement *batch, size_t part)
{
    return batch->bound->by_source[batch->net->key[part]];
}

static int input_key(statement *batch, size_t part, cell_reader *read)
{
    return statement_input(batch, 'k', part, wire_type_of(batch->net->kinds[batch->net->key[part]]),
                           read);
}

/* A domain over an enum has no operators, so both sides are cast. */
void add_key_match(statement *batch, cl_buffer *sql, cell_reader *read)
{
    for (size_t part = 0; part < batch->net->key_count; part++) {
        const bound_column *column = key_column(batch, part);

        input_key(batch, part, read);
        text_format(sql, "%st.%s::%s %s ", part ? " AND " : "", column->name, column->base_type,
                    column->equals);
        statement_add_value(sql, 'k', part, column);
    }
}

void add_row_match(statement *batch, cl_buffer *sql)
{
    if (batch->net->has_key) {
        add_key_match(batch, sql, read_origin);
        return;
    }
    statement_input(batch, 'p', 0, WIRE_OID, read_place);
    statement_input(batch, 'p', 1, WIRE_TID, read_place);
    text_add(sql, "t.tableoid = s.p0 AND t.ctid = s.p1");
}

static void write_search_by_key(statement *batch)
{
    CL_AUTO(cl_buffer) match = {0};

    add_key_match(batch, &match, read_origin);
    text_format(&batch->sql, "SELECT s.n, t.tableoid, t.ctid FROM %s%s AS t, ", batch->bound->only,
                batch->bound->table);
    statement_add_source(batch, &batch->sql);
    text_format(&batch->sql, " WHERE %s", text_string(&match));
}

/* Whether `=` on this column passes every row that has the same text as a picked one. */
static bool can_narrow(const statement *batch, size_t part)
{
    changelog_kind kind = batch->net->kinds[batch->net->key[part]];

    if (!key_column(batch, part)->fits || kind == CHANGELOG_KIND_OTHER ||
        kind == CHANGELOG_KIND_BOOL || kind == CHANGELOG_KIND_TEXT ||
        strchr(key_column(batch, part)->type, '(') != NULL)
        return false;
    for (size_t i = 0; i < batch->count; i++)
        if (wire_is_null(
                net_cell(batch->net, net_origin(batch->net, statement_row(batch, i), part))))
            return false;
    return true;
}

/*
 * Rows without a key are compared as text, which every type has, and which tells 1.0 from 1.00.
 * Equal rows are numbered on both sides, and so pair off.
 */
static void write_search_by_text(statement *batch)
{
    enum { MOST_NARROWING = 3 };
    CL_AUTO(cl_buffer) wanted = {0};
    CL_AUTO(cl_buffer) held = {0};
    CL_AUTO(cl_buffer) narrowing = {0};

    for (size_t part = 0, narrowed = 0; part < batch->net->key_count; part++) {
        const bound_column *column = key_column(batch, part);
        int parameter = input_key(batch, part, read_origin);

        text_add(&wanted, part ? ", " : "");
        statement_add_value(&wanted, 'k', part, column);
        text_format(&wanted, "::%s", column->type);
        text_format(&held, "%st.%s", part ? ", " : "", column->name);
        if (narrowed < MOST_NARROWING && can_narrow(batch, part)) {
            text_format(&narrowing, " AND t.%s = ANY ($%d)", column->name, parameter);
            narrowed++;
        }
    }
    text_format(&batch->sql, "WITH wanted AS (SELECT n, ROW(%s)::text COLLATE \"C\" AS image FROM ",
                text_string(&wanted));
    statement_add_source(batch, &batch->sql);
    text_format(&batch->sql,
                "), held (tab, place, image) AS (SELECT t.tableoid, t.ctid, "
                " ROW(%s)::text COLLATE \"C\" FROM %s%s AS t WHERE true%s) "
                "SELECT n, tab, place FROM "
                " (SELECT *, row_number() OVER (PARTITION BY image) FROM wanted) AS w JOIN "
                " (SELECT *, row_number() OVER (PARTITION BY image) FROM held "
                "  WHERE image IN (SELECT image FROM wanted)) AS h USING (image, row_number)",
                text_string(&held), batch->bound->only, batch->bound->table,
                text_string(&narrowing));
}

static cell_ref add_number_cell(cl_buffer *values, uint64_t number, size_t size)
{
    cell_ref cell = (cell_ref)values->size;

    wire_add_number(values, size, WIRE_LENGTH_SIZE);
    wire_add_number(values, number, size);
    return cell;
}

changelog_status locate_rows(statement *batch, changelog_error *error)
{
    AUTO_RESULT *found = NULL;

    if (batch->net->has_key)
        write_search_by_key(batch);
    else
        write_search_by_text(batch);
    CL_TRY(statement_run(batch, &found, error));
    for (int i = 0; i < PQntuples(found); i++) {
        net_row *row = statement_row(batch, (size_t)result_number(found, i, 0));
        char *comma;
        uint64_t block = strtoul(PQgetvalue(found, i, 2) + 1, &comma, 10);

        row->place[0] = add_number_cell(&batch->net->values, result_id(found, i, 1), 4);
        row->place[1] =
            add_number_cell(&batch->net->values, block << 16 | strtoul(comma + 1, NULL, 10), 6);
    }
    return CHANGELOG_OK;
}
