/* Growable buffers and arenas, on malloc or on an allocator such as the server's. */
#ifndef CL_MEMORY_H
#define CL_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define CL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CL_MAX(a, b) ((a) > (b) ? (a) : (b))
#define CL_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/*
 * Declares a variable that TYPE_free releases when it goes out of scope, so that a function may
 * return early. Always give it a value. It is not for the plugin, where errors skip the release.
 */
#define CL_AUTO(type) __attribute__((cleanup(type##_free))) type

typedef struct cl_span {
    const uint8_t *data;
    size_t size;
} cl_span;

static inline cl_span cl_span_of(const char *text)
{
    return (cl_span){(const uint8_t *)text, text ? strlen(text) : 0};
}

static inline bool cl_spans_equal(cl_span a, cl_span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool cl_span_is(cl_span span, const char *text)
{
    return cl_spans_equal(span, cl_span_of(text));
}

/*
 * `resize` is realloc, and frees when the size is 0. It may return NULL or longjmp. Wherever an
 * allocator is taken, NULL means the C library's.
 */
typedef struct cl_allocator {
    void *(*resize)(void *context, void *block, size_t size);
    void *context;
} cl_allocator;

/* Zeroed is empty. After a failed allocation `failed` stays set, so writers check once. */
typedef struct cl_buffer {
    union {
        uint8_t *data;
        char *text;
    };
    size_t size;
    size_t capacity;
    const cl_allocator *allocator;
    bool failed;
} cl_buffer;

bool cl_buffer_grow(cl_buffer *buffer, size_t more);
void cl_buffer_free(cl_buffer *buffer);
/* Empties it, and gives the memory back if there is more than `keep`. */
void cl_buffer_reset(cl_buffer *buffer, size_t keep);

/* Room for `more` bytes after the end, without changing the size; NULL on failure. */
static inline uint8_t *cl_buffer_reserve(cl_buffer *bytes, size_t more)
{
    if (bytes->capacity - bytes->size <= more && !cl_buffer_grow(bytes, more))
        return NULL;
    return bytes->data + bytes->size;
}

static inline void cl_buffer_append(cl_buffer *bytes, const void *data, size_t size)
{
    uint8_t *end = cl_buffer_reserve(bytes, size);

    if (end && size) {
        memcpy(end, data, size);
        bytes->size += size;
    }
}

static inline cl_span cl_buffer_span(const cl_buffer *bytes)
{
    return (cl_span){bytes->data, bytes->size};
}

/* Many allocations that end together. Zeroed is empty; `failed` stays set until a reset. */
typedef struct cl_arena {
    struct cl_chunk *chunks;
    uint8_t *next;
    size_t left;
    size_t total;
    const cl_allocator *allocator;
    bool failed;
} cl_arena;

bool cl_arena_grow(cl_arena *arena, size_t size);
/* Ends all allocations, but keeps memory for a like amount of new ones. */
void cl_arena_reset(cl_arena *arena);
void cl_arena_free(cl_arena *arena);

/* Aligned for any scalar; NULL on failure. */
static inline void *cl_arena_alloc(cl_arena *arena, size_t size)
{
    void *block;

    size = (size + 7) & ~(size_t)7;
    if (arena->left <= size && !cl_arena_grow(arena, size))
        return NULL;
    block = arena->next;
    arena->next += size;
    arena->left -= size;
    return block;
}

static inline void *cl_arena_zeroed(cl_arena *arena, size_t size)
{
    void *block = cl_arena_alloc(arena, size);

    return block ? memset(block, 0, size) : NULL;
}

/* A copy with a NUL after it. */
char *cl_arena_string(cl_arena *arena, cl_span text);

#endif
