#include "lib/arrow/column.h"

#include "lib/arrow/literal.h"

#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
enum { HIGH_HALF, LOW_HALF };
#else
enum { LOW_HALF, HIGH_HALF };
#endif

#define SHORT_STRING 32

static unsigned reason_for_null(uint8_t tag)
{
    return tag == CL_NULL ? 0 : tag == CL_ABSENT ? CL_SOME_UNKNOWN : CL_SOME_UNFIT;
}

static unsigned set_null(cl_array *array, size_t row, uint8_t tag)
{
    cl_array_set_null(array, row);
    return reason_for_null(tag);
}

static void narrow(void *restrict values, size_t width, const int64_t *restrict lanes,
                   uint64_t shift, size_t count)
{
    if (width == 1)
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)values)[i] = (uint8_t)lanes[i];
    else if (width == 2)
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)values)[i] = (uint16_t)lanes[i];
    else if (width == 4)
        for (size_t i = 0; i < count; i++)
            ((uint32_t *)values)[i] = (uint32_t)((uint64_t)lanes[i] + shift);
    else
        for (size_t i = 0; i < count; i++)
            ((uint64_t *)values)[i] = (uint64_t)lanes[i] + shift;
}

/* Without branches or 64-bit comparisons, so that it vectorises on any processor. */
static bool are_all_fit(const cl_vector *cells, size_t count, const cl_arrow_layout *layout)
{
    const int64_t *lanes = cells->lanes[0];
    uint8_t tags = CL_NUMBER;
    uint64_t signs = 0;

    for (size_t i = 0; i < count; i++)
        tags |= cells->tags[i];
    if (cells->kind >= CHANGELOG_KIND_DATE)
        for (size_t i = 0; i < count; i++)
            signs |= ((uint64_t)lanes[i] - (uint64_t)layout->low) |
                     ((uint64_t)layout->high - (uint64_t)lanes[i]);
    return tags == CL_NUMBER && signs >> 63 == 0;
}

static unsigned append_lanes(cl_array *array, const cl_vector *cells, size_t count)
{
    const cl_arrow_layout *layout = cl_arrow_layout_of(array->type.kind);
    const int64_t *lanes = cells->lanes[0];
    size_t first = array->length;
    uint8_t *values = cl_array_add_fixed(array, count);
    unsigned found = 0;

    if (!values)
        return 0;
    narrow(values, array->width, lanes, (uint64_t)layout->shift, count);
    if (are_all_fit(cells, count, layout))
        return 0;
    for (size_t i = 0; i < count; i++) {
        if (cells->tags[i] == CL_NUMBER && lanes[i] >= layout->low && lanes[i] <= layout->high)
            continue;
        if (lanes[i])
            memset(values + i * array->width, 0, array->width);
        found |= set_null(array, first + i, cells->tags[i]);
    }
    return found;
}

static bool read_decimal(cl_span text, cl_arrow_type type, int64_t *halves)
{
    return cl_literal_decimal(text, type, &halves[HIGH_HALF], (uint64_t *)&halves[LOW_HALF]);
}

static bool convert_decimal(const cl_vector *cells, size_t row, cl_arrow_type type, int64_t *halves)
{
    char digits[64];
    size_t size;

    if (cells->tags[row] != CL_NUMBER)
        return cells->tags[row] == CL_STR && read_decimal(cells->strings[row], type, halves);
    size = changelog_value_text((changelog_value){&(changelog_vector){.cells = *cells}, row},
                                digits, sizeof(digits));
    return size < sizeof(digits) && read_decimal((cl_span){(uint8_t *)digits, size}, type, halves);
}

static bool are_plain_decimals(const cl_vector *cells, size_t count, int scale, uint64_t limit)
{
    int64_t most = (int64_t)CL_MIN(limit - 1, (uint64_t)INT64_MAX);

    return cl_count_tag(cells->tags, count, CL_NUMBER) == count &&
           cl_integers_within(cells->lanes[1], count, scale, scale) &&
           cl_integers_within(cells->lanes[0], count, -most, most);
}

static unsigned append_decimals(cl_array *array, const cl_vector *cells, size_t count)
{
    cl_arrow_type type = array->type;
    size_t first = array->length;
    int64_t *halves = cl_array_add_fixed(array, count);
    uint64_t limit = 1;
    unsigned found = 0;

    for (int i = 0; i < CL_MIN(type.precision, 19); i++)
        limit *= 10;
    if (halves && are_plain_decimals(cells, count, type.scale, limit)) {
        for (size_t i = 0; i < count; i++) {
            halves[2 * i + LOW_HALF] = cells->lanes[0][i];
            halves[2 * i + HIGH_HALF] = -(int64_t)((uint64_t)cells->lanes[0][i] >> 63);
        }
        return 0;
    }
    for (size_t i = 0; halves && i < count; i++, halves += 2) {
        int64_t unscaled = cells->lanes[0][i];

        if (cells->tags[i] == CL_NUMBER && cells->lanes[1][i] == type.scale &&
            cl_magnitude(unscaled) < limit) {
            halves[LOW_HALF] = unscaled;
            halves[HIGH_HALF] = -(int64_t)(unscaled < 0);
        } else if (!convert_decimal(cells, i, type, halves)) {
            halves[0] = halves[1] = 0;
            found |= set_null(array, first + i, cells->tags[i]);
        }
    }
    return found;
}

static unsigned append_uuids(cl_array *array, const cl_vector *cells, size_t count)
{
    size_t first = array->length;
    uint8_t *values = cl_array_add_fixed(array, count);
    unsigned found = 0;

    for (size_t i = 0; values && i < count; i++, values += 16) {
        if (cells->tags[i] == CL_BIN) {
            memcpy(values, cells->strings[i].data, 16);
        } else {
            memset(values, 0, 16);
            found |= set_null(array, first + i, cells->tags[i]);
        }
    }
    return found;
}

/* Makes the rows just added null where their tag is another, and says why. */
static unsigned set_nulls(cl_array *array, const uint8_t *tags, size_t count, uint8_t valid)
{
    size_t others = count - cl_count_tag(tags, count, valid);
    size_t unknown;

    if (others == 0)
        return 0;
    cl_array_set_nulls(array, tags, count, valid);
    unknown = cl_count_tag(tags, count, CL_ABSENT);
    return (unknown ? CL_SOME_UNKNOWN : 0) |
           (others > unknown + cl_count_tag(tags, count, CL_NULL) ? CL_SOME_UNFIT : 0);
}

/* A move of a fixed size takes no call and no branch, so short strings are copied too long. */
static void copy_strings(uint8_t *to, const cl_span *strings, const int32_t *ends, size_t count,
                         const uint8_t *body_end)
{
    /* A string that begins between 1 and this is followed by enough bytes. */
    uintptr_t last_safe = body_end ? (uintptr_t)body_end - SHORT_STRING : 0;
    uint32_t begin = (uint32_t)ends[-1];

    for (size_t i = 0; i < count; begin = (uint32_t)ends[i++]) {
        uint32_t size = (uint32_t)ends[i] - begin;

        if (size <= SHORT_STRING && (uintptr_t)strings[i].data - 1 < last_safe)
            memcpy(to + begin, strings[i].data, SHORT_STRING);
        else if (size)
            memcpy(to + begin, strings[i].data, size);
    }
}

static unsigned append_strings(cl_array *array, const cl_vector *cells, size_t count, uint8_t tag,
                               const uint8_t *body_end)
{
    const cl_span *strings = cells->strings;
    size_t begin = array->values.size;
    size_t end = begin;
    int32_t *restrict ends = cl_array_add_offsets(array, count);
    uintptr_t origin = count ? (uintptr_t)strings[0].data - begin : 0;
    uintptr_t gaps = 0;
    bool is_mixed = cl_count_tag(cells->tags, count, tag == CL_STR ? CL_BIN : CL_STR) > 0;

    for (size_t i = 0; ends && i < count; i++) {
        gaps |= ((uintptr_t)strings[i].data - end) ^ origin;
        end += is_mixed && cells->tags[i] != tag ? 0 : strings[i].size;
        ends[i] = (int32_t)end;
    }
    if (!ends || !cl_buffer_reserve(&array->values, end - begin + SHORT_STRING))
        return 0;
    if (gaps == 0 && end > begin)
        memcpy(array->values.data + begin, strings[0].data, end - begin);
    else if (end <= INT32_MAX)
        copy_strings(array->values.data, strings, ends, count, body_end);
    array->values.size = end;
    return set_nulls(array, cells->tags, count, tag);
}

static void put_value(cl_text *out, const void *value)
{
    cl_put_value(out, *(const changelog_value *)value);
}

static unsigned append_rendered(cl_array *array, const cl_vector *cells, size_t count)
{
    changelog_vector vector = {.cells = *cells};
    unsigned found = 0;

    for (size_t i = 0; i < count; i++) {
        if (cells->tags[i] == CL_NULL || cells->tags[i] == CL_ABSENT) {
            cl_array_add_nulls(array, 1);
            found |= reason_for_null(cells->tags[i]);
        } else {
            cl_array_put(array, put_value, &(changelog_value){&vector, i});
            cl_array_end_row(array);
        }
    }
    return found;
}

static bool append_element(cl_array *items, const cl_cell *element)
{
    const cl_arrow_layout *layout = cl_arrow_layout_of(items->type.kind);
    int64_t lane;
    void *value;

    if (element->tag == CL_NULL) {
        cl_array_add_nulls(items, 1);
        return true;
    }
    if (items->type.kind == CL_ARROW_STRING) {
        cl_array_repeat_string(items, cl_cell_span(element), 1);
        return true;
    }
    if (!(value = cl_array_add_fixed(items, 1)))
        return false;
    if (items->type.kind == CL_ARROW_DECIMAL)
        return read_decimal(cl_cell_span(element), items->type, value);
    if (!cl_literal_lane(cl_cell_span(element), items->type.kind, &lane))
        return false;
    narrow(value, items->width, &lane, (uint64_t)layout->shift, 1);
    return lane >= layout->low && lane <= layout->high;
}

static bool append_list(cl_array *array, cl_span text, uint8_t *room)
{
    size_t first = array->items->length;
    cl_span elements;
    cl_cell element;

    if (!cl_literal_open_array(text, &elements))
        return false;
    while (elements.size) {
        if (!cl_literal_next_element(&elements, room, &element) ||
            !append_element(array->items, &element)) {
            cl_array_cut(array->items, first);
            return false;
        }
    }
    cl_array_end_row(array);
    return true;
}

static unsigned append_lists(cl_array *array, const cl_vector *cells, size_t count,
                             cl_arena *scratch)
{
    size_t longest = 0;
    unsigned found = 0;
    uint8_t *room;

    for (size_t i = 0; i < count; i++)
        if (cells->tags[i] == CL_STR)
            longest = CL_MAX(longest, cells->strings[i].size);
    room = cl_arena_alloc(scratch, longest);
    for (size_t i = 0; room && i < count; i++) {
        if (cells->tags[i] != CL_STR || !append_list(array, cells->strings[i], room)) {
            cl_array_add_nulls(array, 1);
            found |= reason_for_null(cells->tags[i]);
        }
    }
    return found;
}

unsigned cl_column_append(cl_array *array, const cl_vector *cells, size_t count,
                          const uint8_t *body_end, cl_arena *scratch)
{
    if (array->items)
        return append_lists(array, cells, count, scratch);
    switch (array->type.kind) {
    case CL_ARROW_STRING:
        return cells->kind == CHANGELOG_KIND_TEXT || cells->kind == CHANGELOG_KIND_OTHER
                   ? append_strings(array, cells, count, CL_STR, body_end)
                   : append_rendered(array, cells, count);
    case CL_ARROW_BINARY:
        return append_strings(array, cells, count, CL_BIN, body_end);
    case CL_ARROW_DECIMAL:
        return append_decimals(array, cells, count);
    case CL_ARROW_UUID:
        return append_uuids(array, cells, count);
    default:
        return append_lanes(array, cells, count);
    }
}
