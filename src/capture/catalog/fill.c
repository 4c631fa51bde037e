/* The value that a column's older rows hold, from its text or its binary form to a cell. */
#include "capture/catalog/reading.h"

#include <stdlib.h>

#include "common/utf8.h"

/* Before the one element of a binary array: five numbers of the header, and its length. */
enum { ELEMENT_OFFSET = 24 };

static int32_t int32_at(cl_span value, size_t offset)
{
    return (int32_t)binary_number(value.data + offset, sizeof(int32_t));
}

static cl_cell cell_of_binary(changelog_kind kind, cl_span value)
{
    uint64_t first = binary_number(value.data, CL_MIN(value.size, sizeof(uint64_t)));
    cl_cell cell = cl_number((int64_t)first);

    switch (kind) {
    case CHANGELOG_KIND_INT16:
        return cl_number((int16_t)first);
    case CHANGELOG_KIND_INT32:
    case CHANGELOG_KIND_DATE:
        return cl_number((int32_t)first);
    case CHANGELOG_KIND_BYTEA:
    case CHANGELOG_KIND_UUID:
        return cl_string(CL_BIN, value);
    case CHANGELOG_KIND_TIMETZ:
        cl_set_number(&cell, cell.number, -int32_at(value, 8), 0);
        return cell;
    case CHANGELOG_KIND_INTERVAL:
        cl_set_number(&cell, cell.number, int32_at(value, 8), int32_at(value, 12));
        return cell;
    default:
        return cell;
    }
}

/* Digits that fit a lane become one, as in the stream. */
static cl_cell cell_of_numeric(cl_span text)
{
    enum { MOST_DIGITS = 18 };
    bool negative = text.data[0] == '-';
    cl_cell cell = cl_string(CL_STR, text);
    int64_t unscaled = 0;
    int32_t scale = 0;

    if (text.size > MOST_DIGITS || text.data[negative] > '9')
        return cell;
    for (size_t i = negative; i < text.size; i++) {
        if (text.data[i] == '.')
            scale = (int32_t)(text.size - i - 1);
        else
            unscaled = unscaled * 10 + (text.data[i] - '0');
    }
    cl_set_number(&cell, negative ? -unscaled : unscaled, scale, 0);
    return cell;
}

cl_cell read_fill(reading *all, int attribute, changelog_kind kind)
{
    const PGresult *attributes = all->of[ATTRIBUTES];
    cl_span text = cl_span_of(PQgetvalue(attributes, attribute, ATTRIBUTE_FILL_TEXT));
    size_t size;

    if (PQgetisnull(attributes, attribute, ATTRIBUTE_FILL_TEXT))
        return (cl_cell){.tag = CL_NULL};
    if (kind == CHANGELOG_KIND_NUMERIC)
        return cell_of_numeric(text);
    if (kind == CHANGELOG_KIND_OTHER || kind == CHANGELOG_KIND_TEXT ||
        (kind == CHANGELOG_KIND_INTERVAL && strstr((const char *)text.data, "infinity") != NULL))
        return cl_string(cl_is_utf8(text) ? CL_STR : CL_BIN, text);

    uint8_t *array = allocated(PQunescapeBytea(
        (const uint8_t *)PQgetvalue(attributes, attribute, ATTRIBUTE_FILL_BINARY), &size));
    uint8_t *kept = memcpy(scratch_array(all, size, 1), array, size);
    PQfreemem(array);
    if (size < ELEMENT_OFFSET)
        return (cl_cell){.tag = CL_ABSENT};
    return cell_of_binary(kind, (cl_span){kept + ELEMENT_OFFSET, size - ELEMENT_OFFSET});
}
