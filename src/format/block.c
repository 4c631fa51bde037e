#include "format/block.h"

#include "format/batch.h"

#include <lz4.h>

enum { XIDS, LSNS, TIMES, COUNTS, VECTORS };

/* Contexts are long and much alike, so this one part of the head is compressed. */
static void write_extras(cl_encoder *encoder, const cl_head *commits, size_t count)
{
    CL_AUTO(cl_buffer) maps = {0};
    char *block;
    int bound;

    for (size_t i = 0; i < count; i++)
        cl_extras_write(&maps, &commits[i]);
    encoder->out->failed |= maps.failed;
    bound = LZ4_compressBound((int)maps.size);
    if (maps.failed || !(block = cl_encoder_alloc(encoder, (size_t)bound)))
        return;
    cl_pack_array(encoder->out, 2);
    cl_pack_uint(encoder->out, maps.size);
    cl_pack_bin(encoder->out,
                (cl_span){(const uint8_t *)block,
                          (size_t)LZ4_compress_default(maps.text, block, (int)maps.size, bound)});
}

static void read_extras(cl_cursor *in, cl_arena *arena, cl_head *commits, size_t count)
{
    CL_AUTO(cl_arena) scratch = {0};
    size_t fields = cl_read_array(in, 2);
    cl_body body = {.plain_size = (size_t)cl_read_uint(in, CL_MAX_BODY_SIZE), .compressed = true};
    uint8_t *plain;
    cl_cursor maps;

    body.bytes = cl_read_bytes(in);
    cl_skip(in, fields - 2);
    if (body.plain_size / CL_MAX_EXPANSION > body.bytes.size)
        cl_malformed(in, "the extras of a block are larger than the format allows");
    if (in->fault || !(plain = cl_cursor_alloc(in, &scratch, body.plain_size)))
        return;
    maps = cl_cursor_over((cl_span){plain, body.plain_size});
    if (!cl_body_expand(&body, plain))
        cl_malformed(&maps, "the extras of a block do not decompress");
    for (size_t i = 0; i < count && !maps.fault; i++)
        cl_extras_read(&maps, arena, &commits[i]);
    cl_inherit_fault(in, &maps);
}

void cl_block_write(cl_buffer *out, const cl_head *commits, size_t count)
{
    CL_AUTO(cl_arena) scratch = {0};
    cl_encoder encoder = {out, &scratch, 0};
    int64_t *values = cl_encoder_alloc(&encoder, VECTORS * count * sizeof(int64_t));
    bool has_extras = false;

    if (!values)
        return;
    for (size_t i = 0; i < count; i++) {
        values[XIDS * count + i] = commits[i].xid;
        values[LSNS * count + i] = (int64_t)commits[i].lsn;
        values[TIMES * count + i] = commits[i].time;
        values[COUNTS * count + i] = (int64_t)commits[i].count;
        has_extras |= cl_head_has_extras(&commits[i]);
    }
    cl_pack_array(out, 1 + VECTORS + has_extras);
    cl_pack_uint(out, count);
    for (size_t vector = 0; vector < VECTORS; vector++)
        cl_integers_write(&encoder, values + vector * count, count);
    if (has_extras)
        write_extras(&encoder, commits, count);
}

static void read_commits(cl_cursor *in, cl_head *commits, size_t count, cl_head *whole)
{
    CL_AUTO(cl_arena) scratch = {0};
    int64_t *values = cl_cursor_alloc(in, &scratch, VECTORS * count * sizeof(int64_t));

    for (size_t vector = 0; vector < VECTORS && !in->fault; vector++)
        cl_integers_read(in, &scratch, values + vector * count, count);
    if (!in->fault && !(cl_integers_within(values + XIDS * count, count, 0, UINT32_MAX) &&
                        cl_integers_within(values + COUNTS * count, count, 1, CL_MAX_CHANGES)))
        cl_malformed(in, "a transaction of a block has no valid xid or count");
    for (size_t i = 0; i < count && !in->fault; i++) {
        commits[i] = (cl_head){.kind = CL_FRAME_COMMIT,
                               .xid = (uint32_t)values[XIDS * count + i],
                               .count = (uint64_t)values[COUNTS * count + i],
                               .lsn = (uint64_t)values[LSNS * count + i],
                               .has_time = true,
                               .time = values[TIMES * count + i]};
        if (commits[i].lsn <= whole->lsn)
            cl_malformed(in, "the positions of a block do not rise");
        whole->lsn = commits[i].lsn;
        whole->count += commits[i].count;
    }
}

void cl_block_read(cl_cursor *in, cl_arena *arena, cl_head *head)
{
    size_t fields = cl_read_array(in, 1 + VECTORS);
    size_t count = (size_t)cl_read_uint(in, CL_MAX_CHANGES);
    cl_head *commits = cl_cursor_alloc(in, arena, count * sizeof(cl_head));

    if (count == 0)
        cl_malformed(in, "a block has no transactions");
    if (in->fault)
        return;
    read_commits(in, commits, count, head);
    if (head->count > CL_MAX_CHANGES)
        cl_malformed(in, "it has too many changes");
    if (fields > 1 + VECTORS) {
        if (!cl_read_nil(in))
            read_extras(in, arena, commits, count);
        cl_skip(in, fields - 2 - VECTORS);
    }
    head->commits = commits;
    head->commit_count = count;
}
