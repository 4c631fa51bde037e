#include "capture/whole/recent.h"

#include <stdlib.h>

#include "common/program/text.h"
#include "format/crc32c.h"

enum { FIRST_CAPACITY = 1024, SLACK = 8 };

typedef struct recent_slot {
    recent_row *row;
    uint64_t hash;
} recent_slot;

/* A checksum alone would crowd similar keys together. */
static uint64_t hash_of(uint32_t set, cl_span key)
{
    return cl_crc32c(set, key) * UINT64_C(0x9E3779B97F4A7C15) >> 32;
}

/* The row's slot, or the free one where it belongs. */
static recent_slot *slot_of(const recent_rows *rows, uint64_t hash, uint32_t set, cl_span key)
{
    for (size_t at = hash;; at++) {
        recent_slot *slot = &rows->slots[at & (rows->capacity - 1)];
        const recent_row *row = slot->row;

        if (row == NULL || (slot->hash == hash && row->set == set && row->key_size == key.size &&
                            memcmp(row + 1, key.data, key.size) == 0))
            return slot;
    }
}

const recent_row *recent_find(const recent_rows *rows, uint32_t set, cl_span key)
{
    return rows->count ? slot_of(rows, hash_of(set, key), set, key)->row : NULL;
}

static void grow(recent_rows *rows)
{
    recent_slot *former = rows->slots;
    size_t count = rows->capacity;

    rows->capacity = CL_MAX(2 * count, FIRST_CAPACITY);
    rows->slots = allocated(calloc(rows->capacity, sizeof(recent_slot)));
    rows->size += (rows->capacity - count) * sizeof(recent_slot);
    for (size_t i = 0; i < count; i++) {
        size_t at = former[i].hash;

        while (former[i].row != NULL && rows->slots[at & (rows->capacity - 1)].row != NULL)
            at++;
        if (former[i].row != NULL)
            rows->slots[at & (rows->capacity - 1)] = former[i];
    }
    free(former);
}

void recent_put(recent_rows *rows, uint32_t set, cl_span key, cl_span content)
{
    uint64_t hash = hash_of(set, key);

    if (4 * rows->count >= 3 * rows->capacity)
        grow(rows);

    recent_slot *slot = slot_of(rows, hash, set, key);
    rows->count += slot->row == NULL;
    if (slot->row == NULL || slot->row->room < content.size) {
        size_t size = sizeof(recent_row) + key.size + content.size + SLACK;

        *slot = (recent_slot){allocated(cl_arena_alloc(&rows->memory, size)), hash};
        *slot->row = (recent_row){set, (uint32_t)key.size, 0, (uint32_t)content.size + SLACK};
        memcpy(slot->row + 1, key.data, key.size);
        rows->size += size;
    }
    slot->row->size = (uint32_t)content.size;
    if (content.size > 0)
        memcpy((uint8_t *)(slot->row + 1) + key.size, content.data, content.size);
}

/* It has a copy of the key's beginning, so that most comparisons need not fetch the row. */
typedef struct ranked_row {
    uint32_t set;
    uint8_t prefix[12];
    const recent_row *row;
} ranked_row;

static int compare_rows(const void *first, const void *second)
{
    const ranked_row *a = first, *b = second;

    if (a->set != b->set)
        return a->set < b->set ? -1 : 1;

    int order = memcmp(a->prefix, b->prefix, sizeof(a->prefix));
    return order ? order : key_order(recent_key(a->row), recent_key(b->row));
}

const recent_row **recent_sorted(const recent_rows *rows, uint32_t set)
{
    ranked_row *ranked = allocated(calloc(rows->count + 1, sizeof(ranked_row)));
    size_t count = 0;

    for (size_t i = 0; i < rows->capacity; i++) {
        const recent_row *row = rows->slots[i].row;

        if (row == NULL || (set != ALL_SETS && row->set != set))
            continue;
        ranked[count] = (ranked_row){row->set, .row = row};
        memcpy(ranked[count++].prefix, row + 1, CL_MIN(row->key_size, sizeof(ranked->prefix)));
    }
    qsort(ranked, count, sizeof(ranked_row), compare_rows);

    const recent_row **all = (const recent_row **)allocated(calloc(count + 1, sizeof(void *)));
    for (size_t i = 0; i < count; i++)
        all[i] = ranked[i].row;
    free(ranked);
    return all;
}

void recent_free(recent_rows *rows)
{
    free(rows->slots);
    cl_arena_free(&rows->memory);
    *rows = (recent_rows){0};
}
