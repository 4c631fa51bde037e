/* The value that a column's older rows hold, from its text or its binary form to a cell. */
#include "capture/catalog/reading.h"

#include <stdlib.h>

#include "capture/catalog/value_text.h"

/* Before the one element of a binary array: five numbers of the header, and its length. */
enum { ELEMENT_OFFSET = 24 };

cl_cell read_fill(reading *all, int attribute, changelog_kind kind)
{
    const PGresult *attributes = all->of[ATTRIBUTES];
    cl_span text = cl_span_of(PQgetvalue(attributes, attribute, ATTRIBUTE_FILL_TEXT));
    cl_cell cell;
    size_t size;

    if (PQgetisnull(attributes, attribute, ATTRIBUTE_FILL_TEXT))
        return (cl_cell){.tag = CL_NULL};
    /* The text of a NaN would not tell its sign. */
    if (kind != CHANGELOG_KIND_FLOAT32 && kind != CHANGELOG_KIND_FLOAT64)
        return value_of_text(kind, text, &all->scratch, &cell) ? cell : (cl_cell){.tag = CL_ABSENT};

    uint8_t *array = allocated(PQunescapeBytea(
        (const uint8_t *)PQgetvalue(attributes, attribute, ATTRIBUTE_FILL_BINARY), &size));
    cell = (cl_cell){.tag = CL_ABSENT};
    if (size > ELEMENT_OFFSET)
        cell = cl_number((int64_t)binary_number(array + ELEMENT_OFFSET, size - ELEMENT_OFFSET));
    PQfreemem(array);
    return cell;
}
