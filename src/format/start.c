#include "format/start.h"

#define MOST_OPTIONS 1024

static const struct {
    char name[16];
    size_t offset;
} fields[] = {{"system", offsetof(cl_start, system)},
              {"database", offsetof(cl_start, database)},
              {"slot", offsetof(cl_start, slot)},
              {"server_version", offsetof(cl_start, server_version)},
              {"encoding", offsetof(cl_start, encoding)}};

static const char *field_value(const cl_start *start, size_t field)
{
    return *(const char *const *)((const char *)start + fields[field].offset);
}

static size_t find_field(cl_span name)
{
    size_t field = 0;

    while (field < CL_LENGTH(fields) && !cl_span_is(name, fields[field].name))
        field++;
    return field;
}

void cl_start_write(cl_buffer *out, const cl_start *start)
{
    cl_pack_map(out, CL_LENGTH(fields) + 1);
    for (size_t field = 0; field < CL_LENGTH(fields); field++) {
        cl_pack_name(out, fields[field].name);
        cl_pack_name(out, field_value(start, field));
    }
    cl_pack_name(out, "options");
    cl_pack_map(out, start->option_count);
    for (size_t i = 0; i < start->option_count; i++) {
        cl_pack_name(out, start->options[i].name);
        cl_pack_name(out, start->options[i].value);
    }
}

static void read_options(cl_cursor *in, cl_arena *arena, cl_start *start)
{
    start->option_count = cl_read_map(in);
    if (start->option_count > MOST_OPTIONS)
        cl_malformed(in, "a start frame has too many options");
    start->options = cl_cursor_alloc(in, arena, start->option_count * sizeof(cl_field));
    for (size_t i = 0; i < start->option_count && !in->fault; i++) {
        start->options[i].name = cl_read_name(in, arena);
        start->options[i].value = cl_read_name(in, arena);
    }
}

bool cl_start_read(cl_cursor *in, cl_arena *arena, cl_start *start)
{
    *start = (cl_start){0};
    for (size_t left = cl_read_map(in); left && !in->fault; left--) {
        cl_span key = cl_read_bytes(in);
        size_t field = find_field(key);

        if (field < CL_LENGTH(fields))
            *(const char **)((char *)start + fields[field].offset) = cl_read_name(in, arena);
        else if (cl_span_is(key, "options"))
            read_options(in, arena, start);
        else
            cl_skip(in, 1);
    }
    if (!start->system || !start->database || !start->slot)
        cl_malformed(in, "a start frame does not name its source");
    return !in->fault;
}

const char *cl_start_get(const cl_start *start, const char *name)
{
    size_t field = find_field(cl_span_of(name));

    if (field < CL_LENGTH(fields))
        return field_value(start, field);
    for (size_t i = 0; i < start->option_count; i++)
        if (strcmp(start->options[i].name, name) == 0)
            return start->options[i].value;
    return NULL;
}
