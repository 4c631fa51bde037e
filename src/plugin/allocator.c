#include "plugin/allocator.h"

#include "utils/memutils.h"

/* A row with several large values can exceed the usual limit of 1 GB. */
static void *resize(void *memory, void *block, size_t size)
{
    if (size == 0) {
        pfree(block);
        return NULL;
    }
    return block ? repalloc_huge(block, size) : MemoryContextAllocHuge(memory, size);
}

cl_allocator allocator_for(MemoryContext memory)
{
    return (cl_allocator){resize, memory};
}
