#include "common/memory.h"

#include <stdlib.h>

#define SMALLEST_BLOCK ((size_t)512)
#define LARGEST_KEPT_CHUNK ((size_t)8 << 20)

struct cl_chunk {
    struct cl_chunk *previous;
    size_t size;
};

static void *resize(const cl_allocator *allocator, void *block, size_t size)
{
    if (allocator)
        return allocator->resize(allocator->context, block, size);
    if (size)
        return realloc(block, size);
    free(block);
    return NULL;
}

bool cl_buffer_grow(cl_buffer *buffer, size_t more)
{
    size_t capacity = 0;
    uint8_t *data = NULL;

    if (more < SIZE_MAX / 4 && buffer->size < SIZE_MAX / 4) {
        capacity = CL_MAX(buffer->size + more + SMALLEST_BLOCK, buffer->size + buffer->size / 2);
        data = resize(buffer->allocator, buffer->data, capacity);
    }
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void cl_buffer_free(cl_buffer *buffer)
{
    if (buffer->data)
        resize(buffer->allocator, buffer->data, 0);
    *buffer = (cl_buffer){.allocator = buffer->allocator};
}

void cl_buffer_reset(cl_buffer *buffer, size_t keep)
{
    if (buffer->capacity > keep)
        cl_buffer_free(buffer);
    buffer->size = 0;
    buffer->failed = false;
}

bool cl_arena_grow(cl_arena *arena, size_t size)
{
    size_t room =
        CL_MAX(size + 8, CL_MIN(CL_MAX(arena->total, SMALLEST_BLOCK), LARGEST_KEPT_CHUNK));
    struct cl_chunk *chunk = resize(arena->allocator, NULL, sizeof(*chunk) + room);

    if (!chunk) {
        arena->failed = true;
        return false;
    }
    *chunk = (struct cl_chunk){arena->chunks, room};
    arena->total = arena->chunks ? arena->total + room : room;
    arena->chunks = chunk;
    arena->next = (uint8_t *)(chunk + 1);
    arena->left = room;
    return true;
}

void cl_arena_free(cl_arena *arena)
{
    while (arena->chunks) {
        struct cl_chunk *chunk = arena->chunks;

        arena->chunks = chunk->previous;
        resize(arena->allocator, chunk, 0);
    }
    *arena = (cl_arena){.allocator = arena->allocator};
}

void cl_arena_reset(cl_arena *arena)
{
    struct cl_chunk *chunk = arena->chunks;
    size_t total = arena->total;

    if (chunk && !chunk->previous && chunk->size <= LARGEST_KEPT_CHUNK) {
        arena->next = (uint8_t *)(chunk + 1);
        arena->left = chunk->size;
        arena->failed = false;
        return;
    }
    /* Remembering the total makes the next chunk large enough for everything. */
    cl_arena_free(arena);
    arena->total = total;
}

char *cl_arena_string(cl_arena *arena, cl_span text)
{
    char *copy = cl_arena_alloc(arena, text.size + 1);

    if (!copy)
        return NULL;
    if (text.size)
        memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}
