/* The buffers of one Arrow array, while they grow. */
#ifndef CL_ARROW_ARRAY_H
#define CL_ARROW_ARRAY_H

#include "lib/arrow/type.h"
#include "lib/render/text.h"

/* Nothing here reports a failed allocation; cl_array_failed does, later. */
typedef struct cl_array {
    const char *name;
    cl_arrow_type type;
    size_t width; /* 0 if it has offsets */
    size_t length;
    size_t nulls;
    cl_buffer validity; /* rows beyond its end are valid */
    cl_buffer offsets;
    cl_buffer values;       /* booleans take a byte each until cl_array_finish */
    struct cl_array *items; /* of a list */
} cl_array;

bool cl_array_init(cl_array *array, const char *name, cl_arrow_type type, cl_arena *arena);
void cl_array_free(cl_array *array);
/* Gives a new array the memory of one that is only freed afterwards. */
void cl_array_take_buffers(cl_array *array, cl_array *old);

/* Each adds `count` rows, and returns where their values or their ends go; NULL on failure. */
void *cl_array_add_fixed(cl_array *array, size_t count);
int32_t *cl_array_add_offsets(cl_array *array, size_t count);

/* Adds a row made of the bytes, or the items, that were added since the last. */
void cl_array_end_row(cl_array *array);
void cl_array_add_nulls(cl_array *array, size_t count);
void cl_array_repeat_int64(cl_array *array, int64_t value, size_t count);
/* A span without data stands for null. */
void cl_array_repeat_string(cl_array *array, cl_span text, size_t count);
/* Adds the last row of a list of strings so many times more. */
void cl_array_repeat_list(cl_array *list, size_t count);
/* Appends what `put` writes to the bytes of the row that is being made. */
void cl_array_put(cl_array *array, void (*put)(cl_text *out, const void *subject),
                  const void *subject);

/* For rows that exist. */
void cl_array_set_null(cl_array *array, size_t row);
/* Makes those of the last `count` rows null whose tag is not `valid`. */
void cl_array_set_nulls(cl_array *array, const uint8_t *tags, size_t count, uint8_t valid);
bool cl_array_is_null(const cl_array *array, size_t row);
/* Drops the rows from `length` on, of an array that is no list. */
void cl_array_cut(cl_array *array, size_t length);

size_t cl_array_size(const cl_array *array);
bool cl_array_failed(const cl_array *array);
/* Whether it has outgrown its 32-bit offsets. */
bool cl_array_overflowed(const cl_array *array);
/* Gives the buffers the form that Arrow expects. Nothing may be added afterwards. */
void cl_array_finish(cl_array *array);

#endif
