/* The rows that have changed lately, in memory. */
#ifndef WHOLE_RECENT_H
#define WHOLE_RECENT_H

#include "common/memory.h"

/* The bytes of its key follow it, and then those of its row. An empty row has been removed. */
typedef struct recent_row {
    uint32_t set;
    uint32_t key_size;
    uint32_t size;
    uint32_t room;
} recent_row;

/* Zeroed is empty. */
typedef struct recent_rows {
    struct recent_slot *slots;
    size_t capacity;
    size_t count;
    cl_arena memory;
    size_t size; /* roughly all that it takes */
} recent_rows;

static inline cl_span recent_key(const recent_row *row)
{
    return (cl_span){(const uint8_t *)(row + 1), row->key_size};
}

static inline cl_span recent_content(const recent_row *row)
{
    return (cl_span){(const uint8_t *)(row + 1) + row->key_size, row->size};
}

/* As SQLite orders them. */
static inline int key_order(cl_span a, cl_span b)
{
    int order = a.data && b.data ? memcmp(a.data, b.data, CL_MIN(a.size, b.size)) : 0;

    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* NULL if there is none. */
const recent_row *recent_find(const recent_rows *rows, uint32_t set, cl_span key);
void recent_put(recent_rows *rows, uint32_t set, cl_span key, cl_span content);
#define ALL_SETS UINT32_MAX
/* A new array of one set's rows or of all, in the order of their sets and keys. It ends in NULL. */
const recent_row **recent_sorted(const recent_rows *rows, uint32_t set);
void recent_free(recent_rows *rows);

#endif
