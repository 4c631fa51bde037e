/* Which Arrow type a column gets. docs/python.md has the table. */
#ifndef CL_ARROW_TYPE_H
#define CL_ARROW_TYPE_H

#include "format/description.h"

typedef enum cl_arrow_kind {
    CL_ARROW_STRING,
    CL_ARROW_BINARY,
    CL_ARROW_BOOL,
    CL_ARROW_INT16,
    CL_ARROW_INT32,
    CL_ARROW_INT64,
    CL_ARROW_FLOAT32,
    CL_ARROW_FLOAT64,
    CL_ARROW_DECIMAL,
    CL_ARROW_UUID,
    CL_ARROW_DATE,
    CL_ARROW_TIME,
    CL_ARROW_TIMESTAMP,
    CL_ARROW_TIMESTAMPTZ
} cl_arrow_kind;

typedef struct cl_arrow_type {
    cl_arrow_kind kind;
    bool is_list; /* of that kind */
    int precision;
    int scale;
} cl_arrow_type;

typedef struct cl_arrow_layout {
    char format[8];
    size_t width; /* of a value while an array is built; 0 for strings */
    /* For a kind that is made from one lane: the lanes that it can hold, and what to add. */
    int64_t low;
    int64_t high;
    int64_t shift;
} cl_arrow_layout;

#define CL_ARROW_FORMAT_SIZE 32

cl_arrow_type cl_arrow_type_of(const cl_column *column, unsigned flags);
const cl_arrow_layout *cl_arrow_layout_of(cl_arrow_kind kind);
void cl_arrow_format(cl_arrow_type type, char format[CL_ARROW_FORMAT_SIZE]);

#endif
