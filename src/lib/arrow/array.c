#include "lib/arrow/array.h"

#include <endian.h>

#define TYPICAL_TEXT 64

static uint8_t *extend(cl_buffer *buffer, size_t more)
{
    uint8_t *end = buffer->failed ? NULL : cl_buffer_reserve(buffer, more);

    if (end)
        buffer->size += more;
    return end;
}

bool cl_array_init(cl_array *array, const char *name, cl_arrow_type type, cl_arena *arena)
{
    *array = (cl_array){.name = name, .type = type};
    array->width = type.is_list ? 0 : cl_arrow_layout_of(type.kind)->width;
    if (!array->width)
        cl_buffer_append(&array->offsets, &(int32_t){0}, sizeof(int32_t));
    if (!type.is_list)
        return !array->offsets.failed;
    type.is_list = false;
    array->items = cl_arena_alloc(arena, sizeof(cl_array));
    return array->items && cl_array_init(array->items, "element", type, arena) &&
           !array->offsets.failed;
}

void cl_array_free(cl_array *array)
{
    cl_buffer_free(&array->validity);
    cl_buffer_free(&array->offsets);
    cl_buffer_free(&array->values);
    if (array->items)
        cl_array_free(array->items);
}

static void take_buffer(cl_buffer *buffer, cl_buffer *old)
{
    cl_buffer small = *buffer;

    if (old->capacity <= buffer->capacity)
        return;
    *buffer = (cl_buffer){.data = old->data, .capacity = old->capacity};
    cl_buffer_append(buffer, small.data, small.size);
    *old = small;
}

void cl_array_take_buffers(cl_array *array, cl_array *old)
{
    take_buffer(&array->validity, &old->validity);
    take_buffer(&array->offsets, &old->offsets);
    take_buffer(&array->values, &old->values);
    if (array->items && old->items)
        cl_array_take_buffers(array->items, old->items);
}

void *cl_array_add_fixed(cl_array *array, size_t count)
{
    void *values = extend(&array->values, count * array->width);

    array->length += values ? count : 0;
    return values;
}

int32_t *cl_array_add_offsets(cl_array *array, size_t count)
{
    int32_t *ends = (int32_t *)extend(&array->offsets, count * sizeof(int32_t));

    array->length += ends ? count : 0;
    return ends;
}

static size_t end_of(const cl_array *array)
{
    return array->items ? array->items->length : array->values.size;
}

void cl_array_end_row(cl_array *array)
{
    int32_t *end = cl_array_add_offsets(array, 1);

    if (end)
        *end = (int32_t)end_of(array);
}

static bool cover(cl_array *array, size_t rows)
{
    size_t size = (rows + 7) / 8;
    size_t more = size > array->validity.size ? size - array->validity.size : 0;
    uint8_t *added = extend(&array->validity, more);

    return added && memset(added, 0xFF, more);
}

void cl_array_set_null(cl_array *array, size_t row)
{
    if (row / 8 >= array->validity.size && !cover(array, CL_MAX(array->length, row + 1)))
        return;
    array->validity.data[row / 8] &= (uint8_t) ~(1U << row % 8);
    array->nulls++;
}

/* Eight bytes that are 0 or 1, as bits from the lowest on. */
static uint8_t bits_of(const uint8_t bytes[8])
{
    uint64_t word;

    memcpy(&word, bytes, sizeof(word));
    return (uint8_t)(le64toh(word) * UINT64_C(0x0102040810204080) >> 56);
}

void cl_array_set_nulls(cl_array *array, const uint8_t *tags, size_t count, uint8_t valid)
{
    size_t row = array->length - count;

    if (!cover(array, array->length))
        return;
    while (row < array->length) {
        uint8_t holds[8];

        if (row % 8 || array->length - row < 8) {
            if (*tags++ != valid)
                cl_array_set_null(array, row);
            row++;
            continue;
        }
        for (size_t i = 0; i < 8; i++)
            holds[i] = tags[i] == valid;
        array->validity.data[row / 8] = bits_of(holds);
        array->nulls += 8 - (size_t)__builtin_popcount(bits_of(holds));
        tags += 8;
        row += 8;
    }
}

bool cl_array_is_null(const cl_array *array, size_t row)
{
    return row / 8 < array->validity.size && !(array->validity.data[row / 8] >> row % 8 & 1);
}

void cl_array_add_nulls(cl_array *array, size_t count)
{
    size_t row = array->length;
    void *values = array->width ? cl_array_add_fixed(array, count) : NULL;
    int32_t *ends = array->width ? NULL : cl_array_add_offsets(array, count);
    int32_t end = (int32_t)end_of(array);
    size_t bytes;

    if (values)
        memset(values, 0, count * array->width);
    for (size_t i = 0; ends && i < count; i++)
        ends[i] = end;
    if (!cover(array, array->length))
        return;
    for (; row % 8 && row < array->length; row++)
        cl_array_set_null(array, row);
    bytes = (array->length - row) / 8;
    memset(array->validity.data + row / 8, 0, bytes);
    array->nulls += 8 * bytes;
    for (row += 8 * bytes; row < array->length; row++)
        cl_array_set_null(array, row);
}

void cl_array_repeat_int64(cl_array *array, int64_t value, size_t count)
{
    int64_t *values = cl_array_add_fixed(array, count);

    for (size_t i = 0; values && i < count; i++)
        values[i] = value;
}

/* Fills `total` bytes with copies of the first `size`. */
static void replicate(uint8_t *bytes, size_t size, size_t total)
{
    for (size_t done = size; done < total; done *= 2)
        memcpy(bytes + done, bytes, CL_MIN(done, total - done));
}

void cl_array_repeat_string(cl_array *array, cl_span text, size_t count)
{
    uint32_t end = (uint32_t)array->values.size;
    size_t total = count * text.size;
    uint8_t *bytes;
    int32_t *ends;

    if (!text.data) {
        cl_array_add_nulls(array, count);
        return;
    }
    bytes = extend(&array->values, total);
    ends = cl_array_add_offsets(array, count);
    if (!bytes || !ends || count == 0)
        return;
    memcpy(bytes, text.data, text.size);
    replicate(bytes, text.size, total);
    for (size_t i = 0; i < count; i++)
        ends[i] = (int32_t)(end += (uint32_t)text.size);
}

/* How many values or items the last `rows` rows have. */
static uint32_t span_of_last(const cl_array *array, size_t rows)
{
    const uint32_t *offsets = (const uint32_t *)array->offsets.data;

    return offsets[array->length] - offsets[array->length - rows];
}

/* Adds `count` rows whose lengths repeat those of the last `period`. */
static void continue_offsets(cl_array *array, size_t period, size_t count)
{
    uint32_t step = span_of_last(array, period);
    uint32_t *ends = (uint32_t *)cl_array_add_offsets(array, count);

    for (size_t first = 0; ends && first < period; first++) {
        uint32_t end = (ends - period)[first];

        for (size_t i = first; i < count; i += period)
            ends[i] = end += step;
    }
}

void cl_array_repeat_list(cl_array *list, size_t count)
{
    size_t items, size;
    uint8_t *bytes;

    if (count == 0 || cl_array_failed(list))
        return;
    items = span_of_last(list, 1);
    size = span_of_last(list->items, items);
    continue_offsets(list, 1, count);
    continue_offsets(list->items, items, count * items);
    if ((bytes = extend(&list->items->values, count * size)))
        replicate(bytes - size, size, (count + 1) * size);
}

void cl_array_put(cl_array *array, void (*put)(cl_text *out, const void *subject),
                  const void *subject)
{
    cl_buffer *values = &array->values;
    cl_text out = {.size = TYPICAL_TEXT};

    while (out.size >= out.capacity) {
        out.data = (char *)cl_buffer_reserve(values, out.size);
        if (!out.data)
            return;
        out = (cl_text){out.data, values->capacity - values->size, 0};
        put(&out, subject);
    }
    values->size += out.size;
}

void cl_array_cut(cl_array *array, size_t length)
{
    for (size_t row = length; row < array->length; row++) {
        if (cl_array_is_null(array, row)) {
            array->validity.data[row / 8] |= (uint8_t)(1U << row % 8);
            array->nulls--;
        }
    }
    array->length = length;
    if (array->width) {
        array->values.size = length * array->width;
    } else {
        array->offsets.size = (length + 1) * sizeof(int32_t);
        array->values.size = (uint32_t)((const int32_t *)array->offsets.data)[length];
    }
}

size_t cl_array_size(const cl_array *array)
{
    return array->validity.size + array->offsets.size + array->values.size +
           (array->items ? cl_array_size(array->items) : 0);
}

bool cl_array_failed(const cl_array *array)
{
    return array->validity.failed || array->offsets.failed || array->values.failed ||
           (array->items && cl_array_failed(array->items));
}

bool cl_array_overflowed(const cl_array *array)
{
    return (!array->width && end_of(array) > INT32_MAX) ||
           (array->items && cl_array_overflowed(array->items));
}

static void pack_booleans(cl_array *array)
{
    uint8_t *values = array->values.data;

    memset(values + array->length, 0, -array->length % 8);
    for (size_t row = 0; row < array->length; row += 8)
        values[row / 8] = bits_of(values + row);
    array->values.size = (array->length + 7) / 8;
}

void cl_array_finish(cl_array *array)
{
    if (array->nulls)
        cover(array, array->length);
    if (array->items)
        cl_array_finish(array->items);
    else if (cl_buffer_reserve(&array->values, 8) && array->type.kind == CL_ARROW_BOOL)
        pack_booleans(array);
}
