/* The description of a table. */
#ifndef CL_DESCRIPTION_H
#define CL_DESCRIPTION_H

#include "common/selection.h"
#include "format/cell.h"

#define CL_MAX_COLUMNS 1664
#define CL_MAX_KEY_COLUMNS 32

typedef struct cl_type {
    uint32_t oid;
    const char *name;
    int32_t modifier;
} cl_type;

typedef struct cl_column {
    int32_t id;
    const char *name;
    changelog_kind kind;
    unsigned flags;
    cl_cell fill;
    cl_type types[3]; /* by changelog_type_level */
} cl_column;

typedef struct cl_key {
    size_t count;
    size_t *columns;
} cl_key;

typedef struct cl_description {
    cl_relation relations[3]; /* by changelog_relation */
    bool partitioned;
    uint64_t storage;
    changelog_identity identity;
    cl_key key;
    cl_key primary_key;
    size_t column_count;
    cl_column *columns;
} cl_description;

void cl_relation_write(cl_buffer *out, const cl_relation *relation);
cl_relation cl_relation_read(cl_cursor *in, cl_arena *arena);

void cl_description_write(cl_buffer *out, const cl_description *description);
/* Everything goes into `arena`, except the strings of fill values, which point into the input. */
bool cl_description_read(cl_cursor *in, cl_arena *arena, cl_description *description);

/* The columns' names; NULL when out of memory. */
const char **cl_description_names(const cl_description *description, cl_arena *arena);
/* The name of a key column that is marked, or NULL. */
const char *cl_description_marked_key(const cl_description *description, const bool *marks);
/* The description without some columns. `origins` gets the former index of each that remains. */
bool cl_description_without(const cl_description *description, const bool *dropped, cl_arena *arena,
                            cl_description *result, size_t *origins);

#endif
