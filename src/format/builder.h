/* Collects changes, in order, into the body of one frame. */
#ifndef CL_BUILDER_H
#define CL_BUILDER_H

#include "format/batch.h"

/*
 * One description of a table, as the builder needs it. The caller fills in the first three fields
 * and zeroes the rest, and calls cl_builder_forget before freeing it.
 */
typedef struct cl_shape {
    cl_span description; /* from cl_description_write */
    const uint8_t *kinds;
    size_t columns;

    bool described; /* the reader knows it, as `ref` */
    uint32_t ref;
    uint64_t frame; /* `use` is valid while this is the builder's */
    struct cl_shape_use *use;
} cl_shape;

/* A change to add. It is copied, strings included. */
typedef struct cl_change {
    changelog_op op;
    changelog_old_row old_row;
    cl_shape *shape;      /* NULL for messages; DDL may have one */
    const cl_cell *after; /* a cell per column, or NULL */
    const cl_cell *before;
    size_t before_columns; /* how many cells `before` has; the rest are absent */
    cl_cell changed;
    const cl_event *event;
} cl_change;

typedef struct cl_builder {
    bool standalone; /* may change only while the builder is empty */
    unsigned without;

    size_t changes;
    size_t size; /* roughly the most that the body can take */
    size_t cells;

    uint64_t frame;
    cl_arena staged;
    cl_arena scratch;
    cl_buffer batches; /* pointers, in order of their first change */
    cl_buffer order;   /* an int64_t per change */
    bool interleaved;
    cl_buffer tables; /* the encoded pairs */
    size_t table_count;

    uint32_t ref_count;
    cl_buffer free_refs;
    size_t reusable_refs; /* the first so many; the frame may still use the others */
} cl_builder;

void cl_builder_init(cl_builder *builder, const cl_allocator *allocator);
void cl_builder_free(cl_builder *builder);

/* The size of the change's own values, for the two functions below. */
size_t cl_change_size(const cl_change *change);
/* Whether the body would stay within `limit` and the limits of the format. */
bool cl_builder_fits(const cl_builder *builder, const cl_change *change, size_t size, size_t limit);
/* False when out of memory; the builder can then only be freed. */
bool cl_builder_add(cl_builder *builder, const cl_change *change, size_t size);

/* Appends the body, empties the builder, and returns the frame's flags. */
unsigned cl_builder_finish(cl_builder *builder, cl_buffer *body);
/* Drops the changes. None of them may have been the first to use its shape on the connection. */
void cl_builder_clear(cl_builder *builder);

/* Lets a later table take over the shape's ref. Its changes that were added stay. */
void cl_builder_forget(cl_builder *builder, cl_shape *shape);
/* Lets a new shape with the same description stand in for an old one, which is then forgotten. */
void cl_shape_move(cl_shape *to, cl_shape *from);

#endif
