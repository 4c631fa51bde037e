/* Table descriptions and their columns. */
#include "common/error.h"
#include "lib/objects.h"
#include "lib/render/json.h"

#include <stdlib.h>

static bool read_description(cl_cursor *in, changelog_table *table)
{
    cl_span stored = cl_skip(in, 1);
    const char *copy = in->fault ? NULL : cl_arena_string(&table->arena, stored);
    cl_cursor own;
    size_t count;

    if (!copy)
        return cl_out_of_memory(in);
    table->bytes = (cl_span){(const uint8_t *)copy, stored.size};
    own = cl_cursor_over(table->bytes);
    cl_description_read(&own, &table->arena, &table->description);
    if (!cl_inherit_fault(in, &own))
        return false;
    count = table->description.column_count;
    table->columns = cl_cursor_alloc(in, &table->arena, count * sizeof(changelog_column));
    for (size_t i = 0; i < count && !in->fault; i++) {
        const cl_column *column = &table->description.columns[i];

        table->columns[i].described = column;
        cl_vector_of_cell(in, column->kind, &column->fill, &table->arena, &table->columns[i].fill);
    }
    return !in->fault && (cl_json_prepare_table(table) || cl_out_of_memory(in));
}

changelog_table *cl_table_read(cl_cursor *in)
{
    changelog_table *table = calloc(1, sizeof(*table));

    if (!table) {
        cl_out_of_memory(in);
        return NULL;
    }
    table->references = 1;
    if (read_description(in, table))
        return table;
    changelog_table_release(table);
    return NULL;
}

changelog_status changelog_table_load(const void *bytes, size_t size, const changelog_table **table,
                                      changelog_error *error)
{
    cl_cursor in = cl_cursor_over((cl_span){bytes, size});

    *table = cl_table_read(&in);
    if (*table)
        return CHANGELOG_OK;
    if (in.fault == CL_FAULT_MEMORY)
        return cl_fail_memory(error);
    return cl_fail(error,
                   in.fault == CL_FAULT_TOO_NEW ? CHANGELOG_ERROR_VERSION : CHANGELOG_ERROR_DAMAGED,
                   NULL, "cannot read a stored table description: %s", in.problem);
}

changelog_status cl_table_of(const cl_description *description, const changelog_table **table,
                             changelog_error *error)
{
    cl_buffer bytes = {0};
    changelog_status status;

    cl_description_write(&bytes, description);
    status = bytes.failed ? cl_fail_memory(error)
                          : changelog_table_load(bytes.data, bytes.size, table, error);
    cl_buffer_free(&bytes);
    return status;
}

const void *changelog_table_bytes(const changelog_table *table, size_t *size)
{
    *size = table->bytes.size;
    return table->bytes.data;
}

/* The count is atomic because a retained table may outlive its reader, on another thread. */
const changelog_table *changelog_table_retain(const changelog_table *table)
{
    if (table)
        __atomic_add_fetch(&((changelog_table *)table)->references, 1, __ATOMIC_RELAXED);
    return table;
}

void changelog_table_release(const changelog_table *table)
{
    changelog_table *own = (changelog_table *)table;

    if (own && __atomic_sub_fetch(&own->references, 1, __ATOMIC_ACQ_REL) == 0) {
        cl_arena_free(&own->arena);
        free(own);
    }
}

static const cl_relation *relation(const changelog_table *table, changelog_relation which)
{
    return &table->description.relations[(unsigned)which <= CHANGELOG_ROOT ? which : 0];
}

uint32_t changelog_table_id(const changelog_table *table, changelog_relation which)
{
    return relation(table, which)->id;
}

const char *changelog_table_schema(const changelog_table *table, changelog_relation which)
{
    return relation(table, which)->schema;
}

const char *changelog_table_name(const changelog_table *table, changelog_relation which)
{
    return relation(table, which)->name;
}

bool changelog_table_is_partitioned(const changelog_table *table)
{
    return table->description.partitioned;
}

changelog_identity changelog_table_identity(const changelog_table *table)
{
    return table->description.identity;
}

uint64_t changelog_table_storage(const changelog_table *table)
{
    return table->description.storage;
}

size_t changelog_table_column_count(const changelog_table *table)
{
    return table->description.column_count;
}

const changelog_column *changelog_table_column(const changelog_table *table, size_t index)
{
    return index < table->description.column_count ? &table->columns[index] : NULL;
}

size_t changelog_table_find_column(const changelog_table *table, const char *name)
{
    for (size_t i = 0; i < table->description.column_count; i++)
        if (strcmp(table->description.columns[i].name, name) == 0)
            return i;
    return CHANGELOG_NO_COLUMN;
}

const size_t *changelog_table_key(const changelog_table *table, size_t *count)
{
    *count = table->description.key.count;
    return table->description.key.columns;
}

const size_t *changelog_table_primary_key(const changelog_table *table, size_t *count)
{
    *count = table->description.primary_key.count;
    return table->description.primary_key.columns;
}

int32_t changelog_column_id(const changelog_column *column)
{
    return column->described->id;
}

const char *changelog_column_name(const changelog_column *column)
{
    return column->described->name;
}

changelog_kind changelog_column_kind(const changelog_column *column)
{
    return column->described->kind;
}

unsigned changelog_column_flags(const changelog_column *column)
{
    return column->described->flags;
}

static const cl_type *type(const changelog_column *column, changelog_type_level level)
{
    return &column->described->types[(unsigned)level <= CHANGELOG_TYPE_ELEMENT ? level : 0];
}

uint32_t changelog_column_type_oid(const changelog_column *column, changelog_type_level level)
{
    return type(column, level)->oid;
}

const char *changelog_column_type_name(const changelog_column *column, changelog_type_level level)
{
    return type(column, level)->name;
}

int32_t changelog_column_type_modifier(const changelog_column *column, changelog_type_level level)
{
    return type(column, level)->modifier;
}

changelog_value changelog_column_fill(const changelog_column *column)
{
    return (changelog_value){&column->fill, 0};
}
