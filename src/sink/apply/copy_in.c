#include "sink/apply/copy_in.h"

enum { PIECE_SIZE = 64 << 10 };

static size_t count_written(const binding *bound, bool by_copy)
{
    size_t count = 0;

    for (size_t i = 0; i < bound->count; i++)
        count += is_written(&bound->columns[i]) && (!by_copy || bound->columns[i].can_copy);
    return count;
}

bool copy_in_is_possible(const binding *bound)
{
    return count_written(bound, true) == CL_MAX(count_written(bound, false), 1);
}

changelog_status copy_in_begin(session *db, const binding *bound, changelog_error *error)
{
    static const uint8_t head[19] = "PGCOPY\n\377\r\n";
    CL_AUTO(cl_buffer) names = {0};

    for (size_t i = 0; i < bound->count; i++)
        if (is_written(&bound->columns[i]))
            text_format(&names, "%s%s", names.size > 0 ? ", " : "", bound->columns[i].name);
    CL_TRY(server_run(db, error, "COPY %s (%s) FROM STDIN (FORMAT binary)", bound->table,
                      text_string(&names)));
    server_copy_in(db, (cl_span){head, sizeof(head)});
    return CHANGELOG_OK;
}

/*
 * Cells that lie side by side, as most do, wait in `run` and are copied together. The binary form
 * of jsonb is a version number, and then its text.
 */
static void add_cell(cl_buffer *data, cl_span *run, const bound_column *column, const uint8_t *cell)
{
    size_t size = wire_cell_size(cell);
    bool needs_version = column->is_jsonb && !wire_is_null(cell);

    if (!needs_version && cell == run->data + run->size) {
        run->size += size;
        return;
    }
    text_add_bytes(data, (const char *)run->data, run->size);
    *run = (cl_span){cell, size};
    if (needs_version) {
        *run = (cl_span){cell + WIRE_LENGTH_SIZE, size - WIRE_LENGTH_SIZE};
        wire_add_number(data, run->size + 1, WIRE_LENGTH_SIZE);
        wire_add_number(data, 1, 1);
    }
}

void copy_in_rows(session *db, const binding *bound, const net_rows *net)
{
    size_t written = count_written(bound, false);
    CL_AUTO(cl_buffer) data = {0};

    for (size_t i = 0; i < net->count; i++) {
        const net_row *row = net_row_at(net, i);
        cl_span run = {net_cell(net, NO_CELL), 0};

        if (row->is_old || !row->stays)
            continue;
        wire_add_number(&data, written, 2);
        for (const bound_column *each = bound->columns; each < bound->columns + bound->count;
             each++)
            if (is_written(each))
                add_cell(&data, &run, each, net_cell(net, row->cells[each->source]));
        text_add_bytes(&data, (const char *)run.data, run.size);
        if (data.size >= PIECE_SIZE) {
            server_copy_in(db, cl_buffer_span(&data));
            data.size = 0;
        }
    }
    server_copy_in(db, cl_buffer_span(&data));
}

changelog_status copy_in_end(session *db, changelog_error *error)
{
    static const uint8_t trailer[] = {0xff, 0xff};

    server_copy_in(db, (cl_span){trailer, sizeof(trailer)});
    return server_copy_end(db, error);
}
