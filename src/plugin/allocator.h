#ifndef PG_CHANGELOG_ALLOCATOR_H
#define PG_CHANGELOG_ALLOCATOR_H

#include "plugin/compat.h"

#include "common/memory.h"

/* Lets the encoders allocate in a memory context. It raises an error instead of returning NULL. */
cl_allocator allocator_for(MemoryContext memory);

#endif
