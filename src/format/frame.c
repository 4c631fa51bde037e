#include "format/frame.h"

#include "format/block.h"

#include <lz4.h>

#define SMALL_BODY 4096
#define SAMPLE_COUNT 4
#define SAMPLE_SIZE ((size_t)512)
#define SKIMMING_ACCELERATION 48

void cl_extras_write(cl_buffer *out, const cl_head *head)
{
    cl_pack_map(out, 2U * head->has_origin + !!head->gid + !!head->context);
    if (head->has_origin) {
        cl_pack_name(out, "origin");
        if (head->origin)
            cl_pack_name(out, head->origin);
        else
            cl_pack_nil(out);
        cl_pack_name(out, "origin_lsn");
        cl_pack_uint(out, head->origin_lsn);
    }
    if (head->gid) {
        cl_pack_name(out, "gid");
        cl_pack_name(out, head->gid);
    }
    if (head->context) {
        cl_pack_name(out, "context");
        cl_pack_name(out, head->context);
    }
}

void cl_extras_read(cl_cursor *in, cl_arena *arena, cl_head *head)
{
    for (size_t left = cl_read_map(in); left && !in->fault; left--) {
        cl_span key = cl_read_bytes(in);

        if (cl_span_is(key, "origin")) {
            head->has_origin = true;
            head->origin = cl_read_nil(in) ? NULL : cl_read_name(in, arena);
        } else if (cl_span_is(key, "origin_lsn")) {
            head->origin_lsn = cl_read_uint(in, UINT64_MAX);
        } else if (cl_span_is(key, "gid")) {
            head->gid = cl_read_name(in, arena);
        } else if (cl_span_is(key, "context")) {
            head->context = cl_read_name(in, arena);
        } else {
            cl_skip(in, 1);
        }
    }
}

static void write_ending(cl_buffer *out, const cl_head *head)
{
    bool extras = cl_head_has_extras(head);

    cl_pack_array(out, extras ? 5 : head->count ? 4 : 3);
    cl_pack_uint(out, head->xid);
    cl_pack_uint(out, head->lsn);
    if (head->has_time)
        cl_pack_int(out, head->time);
    else
        cl_pack_nil(out);
    if (extras || head->count)
        cl_pack_uint(out, head->count);
    if (extras)
        cl_extras_write(out, head);
}

static void read_ending(cl_cursor *in, cl_arena *arena, cl_head *head)
{
    size_t count = cl_read_array(in, 3);

    head->xid = (uint32_t)cl_read_uint(in, UINT32_MAX);
    head->lsn = cl_read_uint(in, UINT64_MAX);
    head->has_time = !cl_read_nil(in);
    if (head->has_time)
        head->time = cl_read_int(in);
    if (count > 3)
        head->count = cl_read_uint(in, INT64_MAX);
    if (count > 4) {
        cl_extras_read(in, arena, head);
        cl_skip(in, count - 5);
    }
    if (head->lsn == 0)
        cl_malformed(in, "a transaction has no position");
}

static void write_head(cl_buffer *out, const cl_head *head)
{
    switch (head->kind) {
    case CL_FRAME_START:
        cl_pack_bin(out, cl_signature());
        break;
    case CL_FRAME_COMMIT:
    case CL_FRAME_PREPARE:
    case CL_FRAME_COMMIT_PREPARED:
        write_ending(out, head);
        break;
    case CL_FRAME_PART:
    case CL_FRAME_STREAM:
    case CL_FRAME_ROLLBACK:
        cl_pack_array(out, 2);
        cl_pack_uint(out, head->xid);
        if (head->count == CL_KEEP_NOTHING)
            cl_pack_nil(out);
        else
            cl_pack_uint(out, head->count);
        break;
    case CL_FRAME_PIECE:
        cl_pack_array(out, 1);
        cl_pack_uint(out, head->count);
        break;
    case CL_FRAME_BLOCK:
        cl_block_write(out, head->commits, head->commit_count);
        break;
    default:
        cl_pack_array(out, 0);
    }
}

static void read_head(cl_cursor *in, cl_arena *arena, cl_head *head)
{
    cl_span signature;
    size_t count;

    switch (head->kind) {
    case CL_FRAME_START:
        signature = cl_read_bytes(in);
        if (signature.size != cl_signature().size ||
            memcmp(signature.data, cl_signature().data, signature.size) != 0)
            cl_malformed(in, "a start frame lacks its signature");
        break;
    case CL_FRAME_COMMIT:
    case CL_FRAME_PREPARE:
    case CL_FRAME_COMMIT_PREPARED:
        read_ending(in, arena, head);
        break;
    case CL_FRAME_PART:
    case CL_FRAME_STREAM:
    case CL_FRAME_ROLLBACK:
        count = cl_read_array(in, 2);
        head->xid = (uint32_t)cl_read_uint(in, UINT32_MAX);
        head->count = head->kind == CL_FRAME_ROLLBACK && cl_read_nil(in)
                          ? CL_KEEP_NOTHING
                          : cl_read_uint(in, INT64_MAX);
        cl_skip(in, count - 2);
        break;
    case CL_FRAME_PIECE:
        count = cl_read_array(in, 1);
        head->count = cl_read_uint(in, INT64_MAX);
        cl_skip(in, count - 1);
        break;
    case CL_FRAME_TABLES:
        cl_skip(in, 1);
        break;
    case CL_FRAME_BLOCK:
        cl_block_read(in, arena, head);
        break;
    default:
        cl_too_new(in, "an unknown kind of frame");
    }
}

bool cl_compressor_init(cl_buffer *compressor)
{
    void *state = cl_buffer_reserve(compressor, sizeof(LZ4_stream_t));

    return state && LZ4_initStream(state, sizeof(LZ4_stream_t));
}

/* Returns 0 if the block does not fit. A small input takes less time than clearing the state. */
static int compress(void *state, const void *plain, size_t size, void *block, size_t room,
                    int acceleration)
{
    if (size >= SMALL_BODY || room < (size_t)LZ4_compressBound((int)size)) {
        int written =
            LZ4_compress_fast_extState(state, plain, block, (int)size, (int)room, acceleration);

        LZ4_initStream(state, sizeof(LZ4_stream_t));
        return written;
    }
    LZ4_resetStream_fast(state);
    return LZ4_compress_fast_continue(state, plain, block, (int)size, (int)room, acceleration);
}

/*
 * LZ4 is slowest on data that offers many useless short matches, such as hex digits. If samples
 * of a body do not shrink, it is only skimmed, which still finds long repeats.
 */
static int choose_acceleration(cl_span body, void *compressor)
{
    char sample[SAMPLE_COUNT * SAMPLE_SIZE];
    char packed[sizeof(sample) * 15 / 16];
    size_t stride = body.size / SAMPLE_COUNT;

    if (body.size < 16 * sizeof(sample))
        return 1;
    for (size_t i = 0; i < SAMPLE_COUNT; i++)
        memcpy(sample + i * SAMPLE_SIZE, body.data + i * stride + stride / 2, SAMPLE_SIZE);
    return compress(compressor, sample, sizeof(sample), packed, sizeof(packed), 1)
               ? 1
               : SKIMMING_ACCELERATION;
}

/* Appends the body in compressed form, if that is smaller. */
static bool write_compressed(cl_buffer *out, cl_span body, void *compressor)
{
    size_t begin = out->size;
    int bound = LZ4_compressBound((int)body.size);
    uint8_t *block;
    int size = 0;

    cl_pack_uint(out, body.size);
    block = cl_buffer_reserve(out, (size_t)bound);
    if (block)
        size = compress(compressor, body.data, body.size, block, (size_t)bound,
                        choose_acceleration(body, compressor));
    if (size > 0 && out->size - begin + (size_t)size < body.size) {
        out->size += (size_t)size;
        return true;
    }
    out->size = begin;
    return false;
}

cl_span cl_frame_write(cl_buffer *out, const cl_head *head, unsigned flags, cl_span body,
                       void *compressor)
{
    static const uint8_t spare[CL_MAX_HEADER_SIZE];

    out->size = 0;
    cl_buffer_append(out, spare, sizeof(spare));
    write_head(out, head);
    if (compressor && body.size && write_compressed(out, body, compressor))
        flags |= CL_FLAG_LZ4;
    else
        cl_buffer_append(out, body.data, body.size);
    return cl_envelope_seal(out, head->kind, flags);
}

bool cl_frame_read(cl_cursor *in, const cl_envelope *envelope, cl_arena *arena, cl_head *head,
                   cl_body *body)
{
    *head = (cl_head){.kind = envelope->kind};
    read_head(in, arena, head);
    body->compressed = envelope->flags & CL_FLAG_LZ4;
    body->plain_size =
        body->compressed ? (size_t)cl_read_uint(in, CL_MAX_BODY_SIZE) : (size_t)(in->end - in->at);
    body->bytes = (cl_span){in->at, (size_t)(in->end - in->at)};
    if (body->plain_size > CL_MAX_BODY_SIZE ||
        body->plain_size / CL_MAX_EXPANSION > body->bytes.size)
        cl_malformed(in, "a body is larger than the format allows");
    if ((envelope->flags & CL_FLAG_DESCRIBES) && (envelope->flags & CL_FLAG_STANDALONE))
        cl_malformed(in, "its flags contradict each other");
    return !in->fault;
}

bool cl_body_expand(const cl_body *body, uint8_t *plain)
{
    if (!body->compressed) {
        memcpy(plain, body->bytes.data, body->bytes.size);
        return true;
    }
    return LZ4_decompress_safe((const char *)body->bytes.data, (char *)plain, (int)body->bytes.size,
                               (int)body->plain_size) == (int)body->plain_size;
}
