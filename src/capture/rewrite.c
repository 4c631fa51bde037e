#include "capture/rewrite.h"

#include "lib/unpacker.h"

static cl_span write_frame(const cl_head *head, unsigned flags, const cl_buffer *body,
                           cl_buffer *room)
{
    cl_span frame = cl_frame_write(room, head, flags, cl_buffer_span(body), NULL);

    must_have_memory(!body->failed && !room->failed);
    return frame;
}

static cl_span write_start(const cl_start *start, cl_buffer *room)
{
    CL_AUTO(cl_buffer) body = {0};

    cl_start_write(&body, start);
    return write_frame(&(cl_head){.kind = CL_FRAME_START}, 0, &body, room);
}

cl_start start_of(const server_identity *server, const char *slot, const plugin_options *options,
                  cl_arena *arena)
{
    cl_field *fields = allocated(cl_arena_alloc(arena, options->count * sizeof(cl_field)));

    for (size_t i = 0; i < options->count; i++)
        fields[i] = (cl_field){options->items[i].name, options->items[i].value};
    return (cl_start){server->system,   server->database, slot,          server->version,
                      server->encoding, fields,           options->count};
}

cl_span start_frame(const server_identity *server, const char *slot, const plugin_options *options,
                    cl_buffer *room)
{
    CL_AUTO(cl_arena) arena = {0};
    cl_start start = start_of(server, slot, options, &arena);

    return write_start(&start, room);
}

static changelog_status fail_damaged(changelog_error *error)
{
    return cl_fail(error, CHANGELOG_ERROR_DAMAGED, NULL, "the server sent a damaged frame");
}

static changelog_status unpack(cl_span frame, cl_unpacker *unpacker, cl_unpacked *parts,
                               changelog_error *error)
{
    cl_input_frame stored = {.bytes = frame};

    if (cl_envelope_open(frame, &stored.envelope) != CL_ENVELOPE_WHOLE)
        return fail_damaged(error);
    return cl_unpacker_open(unpacker, &stored, parts, error);
}

changelog_status rewrite_start(cl_span *frame, const char *system, const char *database,
                               cl_buffer *room, changelog_error *error)
{
    CL_AUTO(cl_unpacker) unpacker = {0};
    cl_unpacked parts = {0};
    cl_start start;

    CL_TRY(unpack(*frame, &unpacker, &parts, error));

    cl_cursor in = cl_cursor_over(parts.part.body.bytes);
    if (!cl_start_read(&in, &unpacker.arena, &start))
        return fail_damaged(error);
    start.system = system;
    start.database = database;
    *frame = write_start(&start, room);
    return CHANGELOG_OK;
}

changelog_status rewrite_commit(cl_span *frame, uint64_t shift, cl_buffer *room,
                                changelog_error *error)
{
    CL_AUTO(cl_unpacker) unpacker = {0};
    CL_AUTO(cl_buffer) stored = {0};
    cl_unpacked parts = {0};

    CL_TRY(unpack(*frame, &unpacker, &parts, error));
    if (parts.part.body.compressed)
        cl_pack_uint(&stored, parts.part.body.plain_size);
    cl_buffer_append(&stored, parts.part.body.bytes.data, parts.part.body.bytes.size);
    parts.head.lsn += shift;
    *frame = write_frame(&parts.head, parts.part.flags & ~(unsigned)CL_FLAG_ESCAPED, &stored, room);
    return CHANGELOG_OK;
}
