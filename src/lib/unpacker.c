#include "lib/unpacker.h"

#define KEPT_BUFFER_SIZE ((size_t)4 << 20)

void cl_unpacker_free(cl_unpacker *unpacker)
{
    cl_input_free(&unpacker->input);
    cl_arena_free(&unpacker->arena);
    cl_buffer_free(&unpacker->unescaped);
    cl_buffer_free(&unpacker->pieces);
}

changelog_status cl_fail_incomplete(const cl_input *input, uint64_t offset, const char *missing,
                                    changelog_error *error)
{
    return cl_input_fail(input, offset, error, CHANGELOG_ERROR_INCOMPLETE,
                         "Give the earlier files too, oldest first. With the plugin option "
                         "repeat-schemas, a file may begin at any transaction.",
                         "the input begins mid-stream, or has a gap: %s is missing", missing);
}

static changelog_status add_piece(cl_unpacker *unpacker, const cl_unpacked *frame,
                                  changelog_error *error)
{
    const cl_body *body = &frame->part.body;
    uint64_t offset = frame->part.offset;
    uint8_t *room;

    if (frame->head.count != unpacker->piece_count)
        return cl_fail_incomplete(&unpacker->input, offset, "a piece of a large row", error);
    if (unpacker->pieces.size + body->plain_size > unpacker->max_row_size)
        return cl_input_fail(&unpacker->input, offset, error, CHANGELOG_ERROR_LIMIT,
                             "Raise the reader's option max-row-size.",
                             "a row is larger than max-row-size");
    room = cl_buffer_reserve(&unpacker->pieces, body->plain_size);
    if (!room)
        return cl_fail_memory(error);
    if (!cl_body_expand(body, room))
        return cl_input_fail(&unpacker->input, offset, error, CHANGELOG_ERROR_DAMAGED, NULL,
                             "the frame is damaged: its body does not decompress");
    unpacker->pieces.size += body->plain_size;
    if (unpacker->piece_count++ == 0)
        unpacker->pieces_offset = offset;
    return CHANGELOG_OK;
}

static changelog_status take_pieces(cl_unpacker *unpacker, cl_unpacked *frame,
                                    changelog_error *error)
{
    unpacker->piece_count = 0;
    if (frame->head.kind == CL_FRAME_START) {
        frame->interrupts = true;
        return CHANGELOG_OK;
    }
    if (frame->part.body.bytes.size)
        return cl_fail_incomplete(&unpacker->input, frame->part.offset, "the end of a large row",
                                  error);
    frame->part.body = (cl_body){cl_buffer_span(&unpacker->pieces), unpacker->pieces.size, false};
    frame->part.stable = true;
    frame->part.offset = unpacker->pieces_offset;
    return CHANGELOG_OK;
}

changelog_status cl_unpacker_open(cl_unpacker *unpacker, const cl_input_frame *stored,
                                  cl_unpacked *frame, changelog_error *error)
{
    cl_span payload = stored->envelope.payload;
    cl_cursor in;

    if (stored->envelope.flags & CL_FLAG_ESCAPED) {
        cl_envelope_unescape(payload, &unpacker->unescaped);
        if (unpacker->unescaped.failed)
            return cl_fail_memory(error);
        payload = cl_buffer_span(&unpacker->unescaped);
    }
    in = cl_cursor_over(payload);
    cl_arena_reset(&unpacker->arena);
    frame->part = (cl_part){.flags = stored->envelope.flags,
                            .offset = stored->offset,
                            .count = CL_UNCOUNTED,
                            .kept = CL_UNCOUNTED};
    frame->interrupts = stored->interrupts;
    if (!cl_frame_read(&in, &stored->envelope, &unpacker->arena, &frame->head, &frame->part.body))
        return cl_input_fault(&unpacker->input, stored->offset, &in, error);
    if (frame->head.kind == CL_FRAME_PART || frame->head.kind == CL_FRAME_STREAM ||
        frame->head.kind == CL_FRAME_BLOCK)
        frame->part.count = frame->part.kept = frame->head.count;
    unpacker->body_bytes += frame->part.body.plain_size;
    return CHANGELOG_OK;
}

changelog_status cl_unpacker_next(cl_unpacker *unpacker, cl_unpacked *frame, changelog_error *error)
{
    if (unpacker->piece_count == 0)
        cl_buffer_reset(&unpacker->pieces, KEPT_BUFFER_SIZE);
    for (;;) {
        cl_input_frame stored;

        CL_TRY(cl_input_next(&unpacker->input, &stored, error));
        unpacker->frames++;
        if (stored.envelope.kind >= CL_FRAME_FIRST_SKIPPABLE)
            continue;
        CL_TRY(cl_unpacker_open(unpacker, &stored, frame, error));
        if (frame->head.kind != CL_FRAME_PIECE)
            return unpacker->piece_count ? take_pieces(unpacker, frame, error) : CHANGELOG_OK;
        CL_TRY(add_piece(unpacker, frame, error));
    }
}
