#include "capture/whole/blocks.h"

#include <endian.h>
#include <lz4.h>

#include "common/program/text.h"
#include "format/crc32c.h"
#include "format/pack.h"

/* A block is split only well above its usual size, so that a row can grow without that. */
enum { USUAL_SIZE = 8000, LARGEST_SIZE = 12000, KEPT_BUFFER_SIZE = 1 << 20 };

/* The compressed entries follow. SQLite would not notice a changed byte, hence the checksum. */
typedef struct block_head {
    uint32_t checksum;
    uint32_t size;
} block_head;

static void row_block_free(row_block *held)
{
    cl_buffer_free(&held->bound);
    cl_buffer_free(&held->entries);
}

void blocks_close(block_store *store)
{
    row_store_close(store->database);
    row_block_free(&store->last_read);
    cl_buffer_free(&store->stored);
    *store = (block_store){0};
}

static uint32_t checksum(uint32_t set, cl_span bound, const cl_buffer *stored)
{
    size_t skipped = offsetof(block_head, size);

    return cl_crc32c(cl_crc32c(set, bound),
                     (cl_span){stored->data + skipped, stored->size - skipped});
}

/* Reads the block where the key belongs. Gives CHANGELOG_END if that is past the last. */
static changelog_status read_block(block_store *store, uint32_t set, cl_span key, row_block *found,
                                   changelog_error *error)
{
    cl_buffer *stored = &store->stored;
    block_head head = {0};

    cl_buffer_reset(stored, KEPT_BUFFER_SIZE);
    cl_buffer_reset(&found->entries, KEPT_BUFFER_SIZE);
    CL_TRY(row_store_seek(store->database, set, key, &found->bound, stored, error));
    if (key_order(key, cl_buffer_span(&found->bound)) > 0)
        return cl_fail(error, CHANGELOG_ERROR_DAMAGED, NULL, "its keys are out of order");
    memcpy(&head, stored->data, CL_MIN(stored->size, sizeof(head)));

    int size = (int)le32toh(head.size);
    if (stored->size <= sizeof(head) ||
        le32toh(head.checksum) != checksum(set, cl_buffer_span(&found->bound), stored) ||
        LZ4_decompress_safe(stored->text + sizeof(head),
                            text_reserve(&found->entries, (size_t)size),
                            (int)(stored->size - sizeof(head)), size) != size)
        return cl_fail(error, CHANGELOG_ERROR_DAMAGED, NULL, "a row fails its checksum");
    found->set = set;
    found->entries.size = (size_t)size;
    return CHANGELOG_OK;
}

static changelog_status write_block(block_store *store, uint32_t set, cl_span bound,
                                    cl_span entries, changelog_error *error)
{
    cl_buffer *stored = &store->stored;
    block_head head = {0, htole32((uint32_t)entries.size)};
    int room = LZ4_compressBound((int)entries.size);

    cl_buffer_reset(stored, KEPT_BUFFER_SIZE);
    text_add_bytes(stored, (const char *)&head, sizeof(head));

    char *packed = text_reserve(stored, (size_t)room);
    stored->size +=
        (size_t)LZ4_compress_default((const char *)entries.data, packed, (int)entries.size, room);
    head.checksum = htole32(checksum(set, bound, stored));
    memcpy(stored->data, &head, sizeof(head));
    return row_store_put(store->database, set, bound, cl_buffer_span(stored), error);
}

static bool has_more(const cl_cursor *in)
{
    return in->at < in->end && !in->fault;
}

static bool covers(const row_block *held, uint32_t set, cl_span key)
{
    cl_cursor in = cl_cursor_over(cl_buffer_span(&held->entries));

    return held->entries.size > 0 && held->set == set && key_order(cl_read_bytes(&in), key) <= 0 &&
           key_order(key, cl_buffer_span(&held->bound)) <= 0;
}

changelog_status blocks_get(block_store *store, uint32_t set, cl_span key, cl_span *row,
                            changelog_error *error)
{
    if (!covers(&store->last_read, set, key))
        CL_TRY(read_block(store, set, key, &store->last_read, error));
    for (cl_cursor in = cl_cursor_over(cl_buffer_span(&store->last_read.entries)); has_more(&in);) {
        int order = key_order(cl_read_bytes(&in), key);

        *row = cl_read_bytes(&in);
        if (order >= 0)
            return order == 0 ? CHANGELOG_OK : CHANGELOG_END;
    }
    return CHANGELOG_END;
}

/* The entries that take the place of one block's. */
typedef struct rewrite {
    block_store *store;
    uint32_t set;
    cl_buffer entries;
    cl_span last_key; /* it lives as long as the merge of this block, as does the next */
    cl_span cut_key;
    size_t cut; /* where the entries first reached the usual size, or 0 */
} rewrite;

static void rewrite_free(rewrite *out)
{
    cl_buffer_free(&out->entries);
}

static changelog_status write_front(rewrite *out, size_t size, cl_span bound,
                                    changelog_error *error)
{
    CL_TRY(write_block(out->store, out->set, bound, (cl_span){out->entries.data, size}, error));
    out->entries.size -= size;
    memmove(out->entries.data, out->entries.data + size, out->entries.size);
    out->cut = 0;
    return CHANGELOG_OK;
}

/* A large entry gets a block to itself, so that its neighbours are read without it. */
static changelog_status make_room(rewrite *out, size_t size, changelog_error *error)
{
    if (out->entries.size + size <= LARGEST_SIZE || out->entries.size == 0)
        return CHANGELOG_OK;
    if (size > USUAL_SIZE || out->cut == 0)
        return write_front(out, out->entries.size, out->last_key, error);
    return write_front(out, out->cut, out->cut_key, error);
}

static void note_entry(rewrite *out, cl_span key)
{
    must_have_memory(!out->entries.failed);
    out->last_key = key;
    if (out->cut == 0 && out->entries.size >= USUAL_SIZE) {
        out->cut = out->entries.size;
        out->cut_key = key;
    }
}

static changelog_status add_row(rewrite *out, const recent_row *row, changelog_error *error)
{
    if (row->size == 0)
        return CHANGELOG_OK;
    CL_TRY(make_room(out, (size_t)row->key_size + row->size, error));
    cl_pack_bin(&out->entries, recent_key(row));
    cl_pack_bin(&out->entries, recent_content(row));
    note_entry(out, recent_key(row));
    return CHANGELOG_OK;
}

typedef const recent_row *const *row_iterator;

/* How the next new row compares with a key. When there is none, it comes after all. */
static int order_of(row_iterator next, row_iterator end, cl_span key)
{
    return next < end ? key_order(recent_key(*next), key) : 1;
}

static changelog_status merge_block(rewrite *out, const row_block *old, row_iterator *next,
                                    row_iterator end, changelog_error *error)
{
    cl_span bound = cl_buffer_span(&old->bound);

    for (cl_cursor in = cl_cursor_over(cl_buffer_span(&old->entries)); has_more(&in);) {
        const uint8_t *entry = in.at;
        cl_span key = cl_read_bytes(&in);
        int order;

        cl_read_bytes(&in);
        while ((order = order_of(*next, end, key)) < 0)
            CL_TRY(add_row(out, *(*next)++, error));
        if (order == 0)
            continue;
        CL_TRY(make_room(out, (size_t)(in.at - entry), error));
        cl_buffer_append(&out->entries, entry, (size_t)(in.at - entry));
        note_entry(out, key);
    }
    while (order_of(*next, end, bound) <= 0)
        CL_TRY(add_row(out, *(*next)++, error));
    if (out->entries.size == 0)
        return row_store_remove(out->store->database, out->set, bound, error);
    return write_front(out, out->entries.size, bound, error);
}

changelog_status blocks_merge(block_store *store, const recent_row *const *rows, size_t count,
                              changelog_error *error)
{
    CL_AUTO(rewrite) out = {store, .set = count > 0 ? rows[0]->set : 0};
    CL_AUTO(row_block) old = {0};
    row_iterator next = rows, end = rows + count;

    store->last_read.entries.size = 0;
    while (next < end) {
        changelog_status found = read_block(store, out.set, recent_key(*next), &old, error);

        if (found == CHANGELOG_END)
            break;
        CL_TRY(found);
        CL_TRY(merge_block(&out, &old, &next, end, error));
    }
    while (next < end)
        CL_TRY(add_row(&out, *next++, error));
    return out.entries.size > 0 ? write_front(&out, out.entries.size, out.last_key, error)
                                : CHANGELOG_OK;
}

changelog_status blocks_clear(block_store *store, uint32_t set, changelog_error *error)
{
    store->last_read.entries.size = 0;
    return row_store_clear(store->database, set, error);
}

/* Each block is found anew, by the first key that can follow the bound of the one before. */
changelog_status blocks_scan(block_store *store, uint32_t set, row_visitor *visit, void *context,
                             changelog_error *error)
{
    CL_AUTO(row_block) held = {0};
    CL_AUTO(cl_buffer) from = {0};
    changelog_status status;

    while ((status = read_block(store, set, cl_buffer_span(&from), &held, error)) == CHANGELOG_OK) {
        for (cl_cursor in = cl_cursor_over(cl_buffer_span(&held.entries)); has_more(&in);) {
            cl_read_bytes(&in);
            CL_TRY(visit(context, cl_read_bytes(&in), error));
        }
        from.size = 0;
        text_add_bytes(&from, held.bound.text, held.bound.size);
        text_add_bytes(&from, "", 1);
    }
    return CL_MIN(status, CHANGELOG_OK);
}
