/*
 * Records through Arrow's C data interface. A consumer may move a child out of its parent, so each
 * node owns what it points to.
 */
#include "common/error.h"
#include "lib/arrow/records.h"

#include <stdlib.h>

typedef struct array_node {
    cl_records *records;
    const void *buffers[3];
    struct ArrowArray **pointers;
    struct ArrowArray children[];
} array_node;

typedef struct schema_node {
    char format[CL_ARROW_FORMAT_SIZE];
    char *name;
    struct ArrowSchema **pointers;
    struct ArrowSchema children[];
} schema_node;

/* Metadata counts its pairs, and the bytes of each string, in the processor's own 32 bits. */
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define COUNT(byte) "\0\0\0" byte
#else
#define COUNT(byte) byte "\0\0\0"
#endif

static const char uuid_metadata[] =
    COUNT("\x01") COUNT("\x14") "ARROW:extension:name" COUNT("\x0A") "arrow.uuid";

static void release_array(struct ArrowArray *array)
{
    array_node *node = array->private_data;

    for (int64_t i = 0; i < array->n_children; i++)
        if (node->children[i].release)
            node->children[i].release(&node->children[i]);
    changelog_records_release(&node->records->shown);
    free((void *)node->pointers);
    free(node);
    array->release = NULL;
}

/* `array` is NULL for the struct of all columns. On failure, what was made is left to release. */
static bool export_array(cl_records *records, const cl_array *array, struct ArrowArray *out)
{
    const cl_array *children = array ? array->items : records->columns;
    size_t count = array ? children != NULL : records->column_count + CL_HISTORY_COLUMNS;
    array_node *node = calloc(1, sizeof(*node) + count * sizeof(struct ArrowArray));

    *out = (struct ArrowArray){.length = (int64_t)(array ? array->length : records->shown.rows)};
    if (!node)
        return false;
    cl_records_retain(node->records = records);
    out->private_data = node;
    out->release = release_array;
    out->buffers = node->buffers;
    node->buffers[out->n_buffers++] = array && array->nulls ? array->validity.data : NULL;
    if (array) {
        out->null_count = (int64_t)array->nulls;
        if (!array->width)
            node->buffers[out->n_buffers++] = array->offsets.data;
        if (!array->items)
            node->buffers[out->n_buffers++] = array->values.data;
    }
    out->n_children = (int64_t)count;
    out->children = node->pointers = (struct ArrowArray **)calloc(count + 1, sizeof(void *));
    for (size_t i = 0; i < count && node->pointers; i++)
        if (!export_array(records, &children[i], node->pointers[i] = &node->children[i]))
            return false;
    return node->pointers != NULL;
}

changelog_status changelog_records_array(const changelog_records *records, struct ArrowArray *array,
                                         changelog_error *error)
{
    if (export_array((cl_records *)records, NULL, array))
        return CHANGELOG_OK;
    if (array->release)
        array->release(array);
    return cl_fail_memory(error);
}

static void release_schema(struct ArrowSchema *schema)
{
    schema_node *node = schema->private_data;

    for (int64_t i = 0; i < schema->n_children; i++)
        if (node->children[i].release)
            node->children[i].release(&node->children[i]);
    free(node->name);
    free((void *)node->pointers);
    free(node);
    schema->release = NULL;
}

/* As export_array. */
static bool export_schema(const cl_records *records, const cl_array *array, struct ArrowSchema *out)
{
    const cl_array *children = array ? array->items : records->columns;
    size_t count = array ? children != NULL : records->column_count + CL_HISTORY_COLUMNS;
    schema_node *node = calloc(1, sizeof(*node) + count * sizeof(struct ArrowSchema));

    *out = (struct ArrowSchema){.format = "+s"};
    if (!node)
        return false;
    out->private_data = node;
    out->release = release_schema;
    out->name = node->name = strdup(array ? array->name : "");
    if (array) {
        cl_arrow_format(array->type, node->format);
        out->format = node->format;
        out->flags = ARROW_FLAG_NULLABLE;
        out->metadata = array->type.kind == CL_ARROW_UUID ? uuid_metadata : NULL;
    }
    out->n_children = (int64_t)count;
    out->children = node->pointers = (struct ArrowSchema **)calloc(count + 1, sizeof(void *));
    for (size_t i = 0; i < count && node->pointers; i++)
        if (!export_schema(records, &children[i], node->pointers[i] = &node->children[i]))
            return false;
    return node->name && node->pointers;
}

changelog_status changelog_records_schema(const changelog_records *records,
                                          struct ArrowSchema *schema, changelog_error *error)
{
    if (export_schema((const cl_records *)records, NULL, schema))
        return CHANGELOG_OK;
    if (schema->release)
        schema->release(schema);
    return cl_fail_memory(error);
}
