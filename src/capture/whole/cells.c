#include "capture/whole/cells.h"

#include "common/program/text.h"

enum { KEPT_BUFFER_SIZE = 4 << 20 };

cl_span cells_pack(const cl_description *table, const cl_cell *cells, cl_buffer *out)
{
    cl_buffer_reset(out, KEPT_BUFFER_SIZE);
    for (size_t i = 0; i < table->column_count; i++) {
        if (cells[i].tag == CL_ABSENT)
            continue;
        cl_pack_int(out, table->columns[i].id);
        cl_cell_write(out, table->columns[i].kind, &cells[i]);
    }
    must_have_memory(!out->failed);
    return cl_buffer_span(out);
}

/* MessagePack keeps the order of positive numbers, so that neighbouring rows are stored together.
 */
cl_span cells_pack_key(const cl_description *table, const cl_cell *cells, cl_buffer *out)
{
    out->size = 0;
    for (size_t i = 0; i < table->key.count; i++) {
        size_t column = table->key.columns[i];

        if (cells[column].tag == CL_ABSENT)
            return cl_span_of("");
        cl_cell_write(out, table->columns[column].kind, &cells[column]);
    }
    must_have_memory(!out->failed);
    return cl_buffer_span(out);
}

/* Sets the absent cells that the bytes have a value for, and returns how many. Ids rise. */
static size_t fill_in(const cl_description *table, cl_span bytes, cl_cell *cells)
{
    cl_cursor in = cl_cursor_over(bytes);
    size_t filled = 0;

    for (size_t at = 0; in.at < in.end && !in.fault;) {
        int64_t id = cl_read_int(&in);

        while (at < table->column_count && table->columns[at].id < id)
            at++;
        if (at == table->column_count || table->columns[at].id != id ||
            cells[at].tag != CL_ABSENT) {
            cl_skip(&in, 1);
            continue;
        }

        cl_cell cell = cl_cell_read(&in, table->columns[at].kind);
        if (!in.fault) {
            cells[at] = cell;
            filled++;
        }
    }
    return filled;
}

size_t cells_unpack(const cl_description *table, cl_span row, cl_span fills, cl_cell *cells)
{
    size_t absent = table->column_count;

    for (size_t i = 0; i < table->column_count; i++)
        cells[i] = (cl_cell){.tag = CL_ABSENT};
    absent -= fill_in(table, row, cells);
    return absent ? absent - fill_in(table, fills, cells) : 0;
}
