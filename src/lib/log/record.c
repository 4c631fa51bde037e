#include "lib/log/record.h"

#include "format/envelope.h"

#define LOG_VERSION 1
#define RECORD_KIND CL_FRAME_FIRST_SKIPPABLE

void cl_record_begin(cl_buffer *out, const char *type, size_t fields)
{
    static const uint8_t spare[CL_MAX_HEADER_SIZE];

    out->size = 0;
    cl_buffer_append(out, spare, sizeof(spare));
    cl_pack_array(out, 2 + fields);
    cl_pack_name(out, type);
    cl_pack_uint(out, LOG_VERSION);
}

cl_span cl_record_seal(cl_buffer *out)
{
    return cl_envelope_seal(out, RECORD_KIND, 0);
}

changelog_status cl_record_store(cl_buffer *out, const cl_folder *folder, const char *name,
                                 bool or_overwrite, changelog_error *error)
{
    cl_span record = cl_record_seal(out);

    if (record.size > CL_MAX_FRAME_LENGTH)
        return cl_fail(error, CHANGELOG_ERROR_LIMIT, "Store shorter values.",
                       "\"%s/%s\" would be too large", folder->path, name);
    return record.size ? cl_folder_replace(folder, name, record, or_overwrite, error)
                       : cl_fail_memory(error);
}

static cl_cursor open_payload(const cl_envelope *envelope, cl_arena *arena)
{
    cl_cursor in = cl_cursor_over(envelope->payload);
    cl_buffer plain = {0};
    const char *copy;

    if (!(envelope->flags & CL_FLAG_ESCAPED))
        return in;
    cl_envelope_unescape(envelope->payload, &plain);
    copy = plain.failed ? NULL : cl_arena_string(arena, cl_buffer_span(&plain));
    if (copy)
        in = cl_cursor_over((cl_span){(const uint8_t *)copy, plain.size});
    else
        cl_out_of_memory(&in);
    cl_buffer_free(&plain);
    return in;
}

cl_cursor cl_record_open(cl_span bytes, const char *type, size_t fields, cl_arena *arena)
{
    cl_envelope envelope;
    cl_cursor in = {0};
    size_t count;

    if (!bytes.size || cl_envelope_open(bytes, &envelope) != CL_ENVELOPE_WHOLE) {
        cl_malformed(&in, "it is cut short or fails its checksum");
        return in;
    }
    in = open_payload(&envelope, arena);
    count = cl_read_array(&in, 2);
    if (envelope.kind != RECORD_KIND || !cl_span_is(cl_read_bytes(&in), type))
        cl_malformed(&in, "it holds something else");
    else if (cl_read_uint(&in, UINT64_MAX) != LOG_VERSION)
        cl_too_new(&in, "a later version");
    else if (count < 2 + fields)
        cl_malformed(&in, "it lacks some fields");
    return in;
}

changelog_status cl_record_check(const cl_cursor *in, const cl_folder *folder, const char *name,
                                 const char *hint, changelog_error *error)
{
    switch (in->fault) {
    case CL_FAULT_NONE:
        return CHANGELOG_OK;
    case CL_FAULT_MEMORY:
        return cl_fail_memory(error);
    case CL_FAULT_TOO_NEW:
        return cl_fail(error, CHANGELOG_ERROR_VERSION,
                       "Upgrade libchangelog and the changelog command.",
                       "\"%s/%s\" is in a newer format", folder->path, name);
    default:
        return cl_fail(error, CHANGELOG_ERROR_DAMAGED, hint, "\"%s/%s\" is damaged: %s",
                       folder->path, name, in->problem);
    }
}

void cl_pack_time(cl_buffer *out, int64_t time)
{
    if (time == CHANGELOG_NO_TIME)
        cl_pack_nil(out);
    else
        cl_pack_int(out, time);
}

int64_t cl_read_time(cl_cursor *in)
{
    return cl_read_nil(in) ? CHANGELOG_NO_TIME : cl_read_int(in);
}
