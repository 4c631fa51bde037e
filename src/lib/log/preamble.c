#include "lib/log/preamble.h"

#define TABLES_FRAME_SIZE ((size_t)1 << 20)

static cl_buffer *descriptions(const cl_preamble *preamble)
{
    return (cl_buffer *)preamble->descriptions.data;
}

size_t cl_preamble_count(const cl_preamble *preamble)
{
    return preamble->descriptions.size / sizeof(cl_buffer);
}

cl_span cl_preamble_description(const cl_preamble *preamble, size_t ref)
{
    return cl_buffer_span(&descriptions(preamble)[ref]);
}

void cl_preamble_free(cl_preamble *preamble)
{
    for (size_t ref = 0; ref < cl_preamble_count(preamble); ref++)
        cl_buffer_free(&descriptions(preamble)[ref]);
    cl_buffer_free(&preamble->descriptions);
    cl_buffer_free(&preamble->start);
    *preamble = (cl_preamble){0};
}

static void learn_table(cl_preamble *preamble, cl_cursor *in)
{
    size_t length = cl_read_array(in, 2);
    size_t ref = (size_t)cl_read_uint(in, cl_preamble_count(preamble));
    cl_span bytes = cl_skip(in, 1);

    cl_skip(in, length - 2);
    if (in->fault)
        return;
    if (ref == cl_preamble_count(preamble))
        cl_buffer_append(&preamble->descriptions, &(cl_buffer){0}, sizeof(cl_buffer));
    if (!preamble->descriptions.failed) {
        descriptions(preamble)[ref].size = 0;
        cl_buffer_append(&descriptions(preamble)[ref], bytes.data, bytes.size);
    }
    if (preamble->descriptions.failed || descriptions(preamble)[ref].failed)
        cl_out_of_memory(in);
}

cl_cursor cl_preamble_learn(cl_preamble *preamble, const cl_body *body)
{
    cl_cursor in = cl_cursor_over(body->bytes);
    cl_buffer plain = {0};

    if (body->compressed && !cl_buffer_reserve(&plain, body->plain_size))
        cl_out_of_memory(&in);
    else if (body->compressed && !cl_body_expand(body, plain.data))
        cl_malformed(&in, "its body does not decompress");
    else if (body->compressed)
        in = cl_cursor_over((cl_span){plain.data, body->plain_size});
    if (cl_read_array(&in, 1) > 2) {
        cl_skip(&in, 2);
        for (size_t left = cl_read_nil(&in) ? 0 : cl_read_array(&in, 0); left && !in.fault; left--)
            learn_table(preamble, &in);
    }
    cl_buffer_free(&plain);
    return (cl_cursor){.fault = in.fault, .problem = in.problem};
}

changelog_status cl_store_frame(cl_store *store, const cl_head *head, unsigned flags, cl_span body,
                                changelog_error *error)
{
    cl_buffer out = {0};
    cl_buffer compressor = {0};
    bool compress = body.size && cl_compressor_init(&compressor);
    cl_span frame = cl_frame_write(&out, head, flags, body, compress ? compressor.data : NULL);
    changelog_status status =
        out.failed ? cl_fail_memory(error) : cl_store_append(store, frame, error);

    cl_buffer_free(&compressor);
    cl_buffer_free(&out);
    return status;
}

static changelog_status write_tables_frame(cl_store *store, cl_span body, changelog_error *error)
{
    cl_head piece = {.kind = CL_FRAME_PIECE};
    bool in_pieces = body.size > 2 * TABLES_FRAME_SIZE;

    for (; in_pieces && body.size; piece.count++) {
        size_t size = CL_MIN(body.size, TABLES_FRAME_SIZE);

        CL_TRY(cl_store_frame(store, &piece, 0, (cl_span){body.data, size}, error));
        body = (cl_span){body.data + size, body.size - size};
    }
    return cl_store_frame(store, &(cl_head){.kind = CL_FRAME_TABLES}, CL_FLAG_DESCRIBES, body,
                          error);
}

/* Packs the descriptions from `first` on, as many as fit a frame, and returns the next ref. */
static size_t pack_tables(const cl_preamble *preamble, size_t first, cl_buffer *body)
{
    size_t end = first;

    for (size_t size = 0; end < cl_preamble_count(preamble) && size < TABLES_FRAME_SIZE; end++)
        size += descriptions(preamble)[end].size;
    body->size = 0;
    cl_pack_array(body, 3);
    cl_pack_array(body, 0);
    cl_pack_nil(body);
    cl_pack_array(body, end - first);
    for (size_t ref = first; ref < end; ref++) {
        cl_pack_array(body, 2);
        cl_pack_uint(body, ref);
        cl_buffer_append(body, descriptions(preamble)[ref].data, descriptions(preamble)[ref].size);
    }
    return end;
}

changelog_status cl_preamble_write(const cl_preamble *preamble, cl_store *store,
                                   changelog_error *error)
{
    changelog_status status = cl_store_append(store, cl_buffer_span(&preamble->start), error);
    cl_buffer body = {0};

    for (size_t ref = 0; status == CHANGELOG_OK && ref < cl_preamble_count(preamble);) {
        ref = pack_tables(preamble, ref, &body);
        status = body.failed ? cl_fail_memory(error)
                             : write_tables_frame(store, cl_buffer_span(&body), error);
    }
    cl_buffer_free(&body);
    return status;
}
