/* The input is one of pgoutput's messages. Each value in it is then read as every kind. */
#include "fuzz.h"

#include "capture/catalog/value_text.h"
#include "capture/pgoutput/protocol.h"

static void require_inside(cl_span part, cl_span whole)
{
    REQUIRE(part.size == 0 ||
            (part.data >= whole.data && part.data + part.size <= whole.data + whole.size));
}

/* Whatever is accepted must be a cell that readers accept too. */
static void convert(cl_span text)
{
    CL_AUTO(cl_arena) room = {0};
    CL_AUTO(cl_buffer) packed = {0};
    cl_cell cell;

    for (int kind = 0; kind <= CL_LAST_KIND; kind++) {
        if (!value_of_text((changelog_kind)kind, text, &room, &cell))
            continue;
        packed.size = 0;
        cl_cell_write(&packed, (changelog_kind)kind, &cell);

        cl_cursor in = cl_cursor_over(cl_buffer_span(&packed));
        cl_cell back = cl_cell_read(&in, (changelog_kind)kind);
        REQUIRE(!in.fault && cl_cells_equal(&cell, &back));
    }
}

static void use_row(const wire_row *row, cl_span input)
{
    for (size_t i = 0; row->is_sent && i < row->count; i++) {
        if (row->cells[i].tag != CL_STR)
            continue;
        require_inside(cl_cell_span(&row->cells[i]), input);
        convert(cl_cell_span(&row->cells[i]));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static wire_message message;
    cl_span input = {data, size};
    changelog_error error = {0};

    convert(input);
    if (wire_read(input, &message, &error) != CHANGELOG_OK) {
        REQUIRE(strstr(error.message, "damaged pgoutput message: "));
        return 0;
    }
    if (strchr("IUD", (int)message.kind) != NULL) {
        use_row(&message.old, input);
        use_row(&message.new, input);
    }
    for (size_t i = 0; message.kind == WIRE_RELATION && i < message.count; i++)
        require_inside(cl_span_of(message.columns[i].name), input);
    for (size_t i = 0; message.kind == WIRE_TRUNCATE && i < message.count; i++)
        wire_truncated_table(&message, i);
    if (message.kind == WIRE_MESSAGE)
        require_inside(message.content, input);
    return 0;
}
