/* One statement over many of a leaf's rows. They travel as arrays, and the SQL reads them as `s`.
 */
#ifndef APPLY_STATEMENT_H
#define APPLY_STATEMENT_H

#include "sink/apply/binding.h"
#include "sink/apply/net.h"

/* Set the first three fields, and leave the rest zero. */
typedef struct statement {
    session *db;
    binding *bound;
    net_rows *net;

    cl_buffer picked; /* pointers to the rows */
    size_t count;
    cl_buffer sql;
    cl_buffer inputs; /* the columns of `s` */
    cl_buffer arrays;
    cl_buffer data;
} statement;

void statement_pick(statement *batch, net_row *row);
/* Sorts old rows by their keys, so that the server goes through the key's index in order. */
void statement_sort(statement *batch);
void statement_free(statement *batch);

static inline net_row *statement_row(const statement *batch, size_t index)
{
    return ((net_row **)batch->picked.data)[index];
}

/* Each of these picks one cell of a row. */
typedef cell_ref cell_reader(const net_rows *net, const net_row *row, size_t index);
cell_reader read_new_value, read_origin, read_key, read_place;

/* Gives `s` a column that is named by the letter and the index. Returns its parameter's number. */
int statement_input(statement *batch, char letter, size_t index, wire_type type, cell_reader *read);
/* Gives `s` the column `m`, with a bit for each of these columns: whether the row has a value. */
void statement_input_mask(statement *batch, const size_t *columns, size_t count);

/* Appends a column of `s` as a value of the target's column. No cast cuts a value short. */
void statement_add_value(cl_buffer *sql, char letter, size_t index, const bound_column *column);
/* Appends `s` as an item of FROM. Its column `n` counts the rows from 0. */
void statement_add_source(statement *batch, cl_buffer *sql);

changelog_status statement_run(statement *batch, PGresult **result, changelog_error *error);
#endif
