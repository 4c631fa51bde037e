#include "ops/row_set.h"

enum { FEWEST_BUCKETS = 16, GROWTH = 4 };

/* The cells and the label follow it. `next` is first, so an entry's place is also its link's. */
typedef struct entry {
    uint64_t next;
    fingerprint identity;
    uint64_t label_size;
} entry;

static uint64_t bucket_of(const row_set *rows, uint64_t hash)
{
    return rows->buckets + hash % rows->bucket_count * sizeof(uint64_t);
}

static uint64_t follow(const row_set *rows, uint64_t link)
{
    uint64_t place;

    scratch_read(rows->space, link, &place, sizeof(place));
    return place;
}

static void link_entry(row_set *rows, uint64_t place, entry head)
{
    uint64_t bucket = bucket_of(rows, head.identity);

    head.next = follow(rows, bucket);
    scratch_write(rows->space, place, &head, sizeof(head));
    scratch_write(rows->space, bucket, &place, sizeof(place));
}

static void grow(row_set *rows)
{
    row_set old = *rows;
    entry head;

    rows->bucket_count = old.bucket_count ? old.bucket_count * GROWTH : FEWEST_BUCKETS;
    rows->buckets = scratch_allocate(rows->space, rows->bucket_count * sizeof(uint64_t));
    for (uint64_t i = 0; i < old.bucket_count; i++) {
        for (uint64_t place = follow(&old, bucket_of(&old, i)); place != 0; place = head.next) {
            scratch_read(rows->space, place, &head, sizeof(head));
            link_entry(rows, place, head);
        }
    }
}

void row_set_add(row_set *rows, const stored_row *row)
{
    size_t cells_size = rows->columns * sizeof(fingerprint);
    entry head = {.identity = row->identity, .label_size = strlen(row->label)};

    if (rows->count++ >= rows->bucket_count)
        grow(rows);

    uint64_t place = scratch_allocate(rows->space, sizeof(head) + cells_size + head.label_size);
    link_entry(rows, place, head);
    scratch_write(rows->space, place + sizeof(head), row->cells, cells_size);
    scratch_write(rows->space, place + sizeof(head) + cells_size, row->label, head.label_size);
}

/* The link that leads to such a row, or 0. */
static uint64_t find(const row_set *rows, fingerprint identity)
{
    if (rows->count == 0)
        return 0;

    uint64_t link = bucket_of(rows, identity);
    entry head;

    for (uint64_t place = follow(rows, link); place != 0; link = place, place = head.next) {
        scratch_read(rows->space, place, &head, sizeof(head));
        if (head.identity == identity)
            return link;
    }
    return 0;
}

static void unlink_entry(row_set *rows, uint64_t link, stored_row *row)
{
    size_t cells_size = rows->columns * sizeof(fingerprint);
    uint64_t place = follow(rows, link);
    entry head;

    scratch_read(rows->space, place, &head, sizeof(head));
    scratch_read(rows->space, place + sizeof(head), row->cells, cells_size);
    scratch_read(rows->space, place + sizeof(head) + cells_size, row->label, head.label_size);
    scratch_write(rows->space, link, &head.next, sizeof(head.next));
    row->identity = head.identity;
    row->label[head.label_size] = '\0';
    rows->count--;
}

bool row_set_take(row_set *rows, fingerprint identity, stored_row *row)
{
    uint64_t link = find(rows, identity);

    if (link != 0)
        unlink_entry(rows, link, row);
    return link != 0;
}

bool row_set_update(row_set *rows, fingerprint identity, const fingerprint *cells,
                    const bool *given)
{
    uint64_t link = find(rows, identity);

    if (link == 0)
        return false;

    uint64_t first = follow(rows, link) + sizeof(entry);
    for (size_t i = 0; i < rows->columns; i++)
        if (given[i])
            scratch_write(rows->space, first + i * sizeof(*cells), &cells[i], sizeof(*cells));
    return true;
}

bool row_set_drain(row_set *rows, stored_row *row)
{
    for (; rows->drained_buckets < rows->bucket_count; rows->drained_buckets++) {
        uint64_t bucket = bucket_of(rows, rows->drained_buckets);

        if (follow(rows, bucket) != 0) {
            unlink_entry(rows, bucket, row);
            return true;
        }
    }
    return false;
}
