#include "sink/apply/statement.h"

#include <stdlib.h>

/* The server takes no larger message. */
#define LARGEST_STATEMENT (((size_t)1 << 30) - (1 << 20))

typedef struct array {
    uint32_t type;
    size_t start; /* in `data` */
} array;

/* For most keys, the first bytes of the values give nearly the order of the index. */
typedef struct sorted_row {
    uint8_t key[24];
    net_row *row;
} sorted_row;

void statement_pick(statement *batch, net_row *row)
{
    text_add_bytes(&batch->picked, (const char *)&row, sizeof(net_row *));
    batch->count++;
}

static sorted_row with_key_bytes(const net_rows *net, net_row *row)
{
    sorted_row entry = {.row = row};

    for (size_t part = 0, used = 0; part < net->key_count && used < sizeof(entry.key); part++) {
        const uint8_t *cell = net_cell(net, net_origin(net, row, part));
        size_t size = CL_MIN(wire_cell_size(cell) - WIRE_LENGTH_SIZE, sizeof(entry.key) - used);

        memcpy(entry.key + used, cell + WIRE_LENGTH_SIZE, size);
        used += size;
    }
    return entry;
}

static int compare_key_bytes(const void *a, const void *b)
{
    const sorted_row *first = a, *second = b;

    return memcmp(first->key, second->key, sizeof(first->key));
}

void statement_sort(statement *batch)
{
    sorted_row *rows = allocated(calloc(batch->count, sizeof(sorted_row)));

    for (size_t i = 0; i < batch->count; i++)
        rows[i] = with_key_bytes(batch->net, statement_row(batch, i));
    qsort(rows, batch->count, sizeof(sorted_row), compare_key_bytes);
    for (size_t i = 0; i < batch->count; i++)
        ((net_row **)batch->picked.data)[i] = rows[i].row;
    free(rows);
}

void statement_free(statement *batch)
{
    cl_buffer_free(&batch->picked);
    cl_buffer_free(&batch->sql);
    cl_buffer_free(&batch->inputs);
    cl_buffer_free(&batch->arrays);
    cl_buffer_free(&batch->data);
}

cell_ref read_new_value(const net_rows *net, const net_row *row, size_t index)
{
    (void)net;
    return row->cells[index];
}

cell_ref read_origin(const net_rows *net, const net_row *row, size_t index)
{
    return net_origin(net, row, index);
}

cell_ref read_key(const net_rows *net, const net_row *row, size_t index)
{
    return net_key(net, row, index);
}

cell_ref read_place(const net_rows *net, const net_row *row, size_t index)
{
    (void)net;
    return row->place[index];
}

static int count_arrays(const statement *batch)
{
    return (int)(batch->arrays.size / sizeof(array));
}

static int begin_array(statement *batch, wire_type type)
{
    /* One dimension, perhaps with NULLs, the elements' type, their number, and the lower bound. */
    const uint64_t head[] = {1, 1, type.id, batch->count, 1};
    array added = {type.array_id, batch->data.size};

    text_add_bytes(&batch->arrays, (const char *)&added, sizeof(added));
    for (size_t i = 0; i < CL_LENGTH(head); i++)
        wire_add_number(&batch->data, head[i], 4);
    return count_arrays(batch);
}

static void add_cell(statement *batch, const uint8_t *cell)
{
    text_add_bytes(&batch->data, (const char *)cell, wire_cell_size(cell));
}

int statement_input(statement *batch, char letter, size_t index, wire_type type, cell_reader *read)
{
    int number = begin_array(batch, type);

    for (size_t i = 0; i < batch->count; i++)
        add_cell(batch, net_cell(batch->net, read(batch->net, statement_row(batch, i), index)));
    text_format(&batch->inputs, ", unnest($%d) AS %c%zu", number, letter, index);
    return number;
}

void statement_input_mask(statement *batch, const size_t *columns, size_t count)
{
    size_t size = (count + 7) / 8;

    text_format(&batch->inputs, ", unnest($%d) AS m",
                begin_array(batch, wire_type_of(CHANGELOG_KIND_BYTEA)));
    for (size_t i = 0; i < batch->count; i++) {
        const net_row *row = statement_row(batch, i);

        wire_add_number(&batch->data, size, WIRE_LENGTH_SIZE);

        uint8_t *bits = memset(text_reserve(&batch->data, size), 0, size);
        for (size_t bit = 0; bit < count; bit++)
            bits[bit / 8] |= (uint8_t)((row->cells[columns[bit]] != NO_CELL) << bit % 8);
        batch->data.size += size;
    }
}

/* Between two types, the way through text refuses what a cast would round. */
void statement_add_value(cl_buffer *sql, char letter, size_t index, const bound_column *column)
{
    text_format(sql, "s.%c%zu%s::%s", letter, index, column->fits ? "" : "::text",
                column->base_type);
}

void statement_add_source(statement *batch, cl_buffer *sql)
{
    text_format(sql, "(SELECT generate_series(0, %zu) AS n%s) AS s", batch->count - 1,
                text_string(&batch->inputs));
}

changelog_status statement_run(statement *batch, PGresult **result, changelog_error *error)
{
    const array *arrays = (const array *)batch->arrays.data;
    int count = count_arrays(batch);

    if (batch->data.size > LARGEST_STATEMENT)
        return cl_refuse(error, "a row has more than the 1 GB that PostgreSQL takes at once");

    parameters given = {count, allocated(calloc((size_t)count + 1, sizeof(Oid))),
                        allocated(calloc((size_t)count + 1, sizeof(char *))),
                        allocated(calloc((size_t)count + 1, sizeof(int)))};
    for (int i = 0; i < count; i++) {
        size_t end = i + 1 < count ? arrays[i + 1].start : batch->data.size;

        given.types[i] = arrays[i].type;
        given.values[i] = batch->data.text + arrays[i].start;
        given.sizes[i] = (int)(end - arrays[i].start);
    }

    changelog_status status =
        server_execute(batch->db, text_string(&batch->sql), &given, result, error);
    free(given.types);
    free(given.values);
    free(given.sizes);
    return status;
}
