#include "format/source.h"

#define MOST_OPTIONS 1024

static const struct {
    char name[16];
    size_t offset;
} fields[] = {{"system", offsetof(cl_source, system)},
              {"database", offsetof(cl_source, database)},
              {"slot", offsetof(cl_source, slot)},
              {"server_version", offsetof(cl_source, server_version)},
              {"encoding", offsetof(cl_source, encoding)}};

static const char *field_value(const cl_source *source, size_t field)
{
    return *(const char *const *)((const char *)source + fields[field].offset);
}

static size_t find_field(cl_span name)
{
    size_t field = 0;

    while (field < CL_LENGTH(fields) && !cl_span_is(name, fields[field].name))
        field++;
    return field;
}

void cl_source_write(cl_buffer *out, const cl_source *source)
{
    cl_pack_map(out, CL_LENGTH(fields) + 1);
    for (size_t field = 0; field < CL_LENGTH(fields); field++) {
        cl_pack_name(out, fields[field].name);
        cl_pack_name(out, field_value(source, field));
    }
    cl_pack_name(out, "options");
    cl_pack_map(out, source->option_count);
    for (size_t i = 0; i < source->option_count; i++) {
        cl_pack_name(out, source->options[i].name);
        cl_pack_name(out, source->options[i].value);
    }
}

static void read_options(cl_cursor *in, cl_arena *arena, cl_source *source)
{
    source->option_count = cl_read_map(in);
    if (source->option_count > MOST_OPTIONS)
        cl_malformed(in, "a start frame has too many options");
    source->options = cl_cursor_alloc(in, arena, source->option_count * sizeof(cl_field));
    for (size_t i = 0; i < source->option_count && !in->fault; i++) {
        source->options[i].name = cl_read_name(in, arena);
        source->options[i].value = cl_read_name(in, arena);
    }
}

bool cl_source_read(cl_cursor *in, cl_arena *arena, cl_source *source)
{
    *source = (cl_source){0};
    for (size_t left = cl_read_map(in); left && !in->fault; left--) {
        cl_span key = cl_read_bytes(in);
        size_t field = find_field(key);

        if (field < CL_LENGTH(fields))
            *(const char **)((char *)source + fields[field].offset) = cl_read_name(in, arena);
        else if (cl_span_is(key, "options"))
            read_options(in, arena, source);
        else
            cl_skip(in, 1);
    }
    if (!source->system || !source->database || !source->slot)
        cl_malformed(in, "a start frame does not name its source");
    return !in->fault;
}

const char *cl_source_get(const cl_source *source, const char *name)
{
    size_t field = find_field(cl_span_of(name));

    if (field < CL_LENGTH(fields))
        return field_value(source, field);
    for (size_t i = 0; i < source->option_count; i++)
        if (strcmp(source->options[i].name, name) == 0)
            return source->options[i].value;
    return NULL;
}
