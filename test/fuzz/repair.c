/*
 * A mutator that changes one frame's plain payload and then repairs its length and checksums, so
 * that the damage reaches the decoders. Now and then it leaves the damage as it falls.
 */
#include "fuzz.h"

#include "format/frame.h"

#define MOST_FRAMES 256
#define ROOM_TO_GROW 64

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

static size_t choose(unsigned *seed, size_t count)
{
    return (size_t)rand_r(seed) % count;
}

/* Appends the payload with its body decompressed, and returns the flags that then apply. */
static unsigned append_plain(cl_buffer *out, const cl_envelope *envelope, size_t most)
{
    cl_cursor in = cl_cursor_over(envelope->payload);
    cl_cursor head_alone = in;
    cl_arena arena = {0};
    size_t begin = out->size;
    cl_head head;
    cl_body body;
    bool expands = (envelope->flags & (CL_FLAG_LZ4 | CL_FLAG_ESCAPED)) == CL_FLAG_LZ4 &&
                   cl_frame_read(&in, envelope, &arena, &head, &body) && body.plain_size <= most;

    cl_arena_free(&arena);
    if (expands) {
        cl_span stored_head = cl_skip(&head_alone, 1);

        cl_buffer_append(out, stored_head.data, stored_head.size);
        if (cl_body_expand(&body, cl_buffer_reserve(out, body.plain_size))) {
            out->size += body.plain_size;
            return envelope->flags & ~(unsigned)CL_FLAG_LZ4;
        }
    }
    out->size = begin;
    cl_buffer_append(out, envelope->payload.data, envelope->payload.size);
    return envelope->flags;
}

static void append_mutated(cl_buffer *out, cl_span frame, size_t most, unsigned *seed)
{
    cl_buffer copy = {0};
    cl_envelope envelope;
    unsigned code;
    size_t size;

    cl_envelope_open(frame, &envelope);
    cl_buffer_append(&copy, (uint8_t[CL_MAX_HEADER_SIZE]){0}, CL_MAX_HEADER_SIZE);
    code = envelope.kind | append_plain(&copy, &envelope, choose(seed, 8) ? most : 0);
    size = copy.size - CL_MAX_HEADER_SIZE;
    cl_buffer_reserve(&copy, ROOM_TO_GROW);
    if (choose(seed, 16) == 0)
        code ^= 1U << choose(seed, 8);
    else
        copy.size = CL_MAX_HEADER_SIZE +
                    LLVMFuzzerMutate(copy.data + CL_MAX_HEADER_SIZE, size, size + ROOM_TO_GROW);
    frame = cl_envelope_seal(&copy, (cl_frame_kind)(code & 0x0F), code & 0xF0);
    cl_buffer_append(out, frame.data, frame.size);
    cl_buffer_free(&copy);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    cl_span frames[MOST_FRAMES];
    cl_span rest = {data, size};
    cl_buffer out = {0};
    cl_envelope envelope;
    size_t count = 0;
    size_t action = choose(&seed, 16);
    cl_span chosen;
    cl_span other;

    while (count < MOST_FRAMES && take_frame(&rest, &envelope, &frames[count]))
        count++;
    if (count == 0 || action < 2)
        return LLVMFuzzerMutate(data, size, max_size);
    chosen = frames[choose(&seed, count)];
    other = frames[choose(&seed, count)];
    rest = (cl_span){chosen.data + chosen.size, (size_t)(data + size - chosen.data) - chosen.size};

    cl_buffer_append(&out, data, (size_t)(chosen.data - data));
    if (action == 2) {
        cl_buffer_append(&out, other.data, other.size);
        cl_buffer_append(&out, chosen.data, chosen.size);
    } else if (action > 3) {
        append_mutated(&out, chosen, max_size, &seed);
    }
    cl_buffer_append(&out, rest.data, rest.size);
    size = CL_MIN(out.size, max_size);
    memcpy(data, out.data, size);
    cl_buffer_free(&out);
    return size;
}
