#include "lib/arrow/records.h"

#include "common/error.h"
#include "common/utf8.h"

#include <stdlib.h>

#define SMALLEST_SPARE ((size_t)1 << 20)
#define LARGEST_SPARE ((size_t)32 << 20)

struct cl_spare {
    size_t references;
    cl_records *records;
};

static const struct {
    char name[24];
    cl_arrow_type type;
} history_columns[CL_HISTORY_COLUMNS] = {
    [CL_CHANGE_TYPE] = {"_change_type", {.kind = CL_ARROW_STRING}},
    [CL_COMMIT_TIMESTAMP] = {"_commit_timestamp", {.kind = CL_ARROW_TIMESTAMPTZ}},
    [CL_COMMIT_VERSION] = {"_commit_version", {.kind = CL_ARROW_INT64}},
    [CL_SEQUENCE] = {"_sequence", {.kind = CL_ARROW_INT64}},
    [CL_XID] = {"_xid", {.kind = CL_ARROW_INT64}},
    [CL_CHANGED_COLUMNS] = {"_changed_columns", {.kind = CL_ARROW_STRING, .is_list = true}},
    [CL_UNKNOWN_COLUMNS] = {"_unknown_columns", {.kind = CL_ARROW_STRING, .is_list = true}},
    [CL_CONTEXT] = {"_context", {.kind = CL_ARROW_STRING}},
    [CL_RESCUED] = {"_rescued", {.kind = CL_ARROW_STRING}},
    [CL_PARTITION_ID] = {"_partition_id", {.kind = CL_ARROW_INT64}},
    [CL_TRUNCATE_REASON] = {"_truncate_reason", {.kind = CL_ARROW_STRING}},
};

static bool is_history_column(const char *name)
{
    for (size_t i = 0; i < CL_HISTORY_COLUMNS; i++)
        if (strcmp(name, history_columns[i].name) == 0)
            return true;
    return false;
}

/* A byte that is not UTF-8 becomes \xNN. */
static void put_valid(cl_text *out, const void *name)
{
    for (cl_span rest = cl_span_of(name); rest.size;) {
        size_t size = cl_utf8_character(rest);

        cl_put_bytes(out, rest.data, size);
        if (size == 0) {
            cl_put(out, "\\x");
            cl_put_hex(out, (cl_span){rest.data, size = 1});
        }
        rest = (cl_span){rest.data + size, rest.size - size};
    }
}

static void put_underscored(cl_text *out, const void *name)
{
    cl_put(out, name);
    cl_put_char(out, '_');
}

static const char *own_name(const changelog_table *table, size_t column, cl_arena *arena)
{
    const char *name = table->description.columns[column].name;

    if (!is_history_column(name))
        return name;
    do
        name = (const char *)cl_render(arena, put_underscored, name).data;
    while (name && changelog_table_find_column(table, name) != CHANGELOG_NO_COLUMN);
    return name;
}

changelog_status cl_records_names(const changelog_table *table, const changelog_plan *plan,
                                  cl_arena *arena, const char ***names, changelog_error *error)
{
    size_t count = table->description.column_count;

    *names = (const char **)cl_arena_alloc(arena, count * sizeof(char *));
    for (size_t i = 0; i < count && *names; i++) {
        const char *name = plan->names ? plan->names[i] : own_name(table, i, arena);

        if (name && is_history_column(name))
            return cl_fail(
                error, CHANGELOG_ERROR_USAGE, "Give the column another name.",
                "the plan for table \"%s\" names a column \"%s\", as a history column is",
                changelog_table_name(table, CHANGELOG_REPORTED), name);
        (*names)[i] = (const char *)cl_render(arena, put_valid, name).data;
    }
    return arena->failed ? cl_fail_memory(error) : CHANGELOG_OK;
}

static bool init_arrays(cl_records *records, const char *const *names)
{
    const changelog_table *table = records->shown.table;
    size_t count = table ? table->description.column_count : 0;
    cl_arena *arena = &records->arena;
    bool ok = true;

    records->names = cl_arena_alloc(arena, count * sizeof(cl_span));
    records->columns = cl_arena_zeroed(arena, (count + CL_HISTORY_COLUMNS) * sizeof(cl_array));
    if (!records->names || !records->columns)
        return false;
    records->column_count = count;
    records->history = records->columns + count;
    for (size_t i = 0; i < count && ok; i++) {
        const char *name = cl_arena_string(arena, cl_span_of(names[i]));

        records->names[i] = cl_span_of(name);
        ok = name &&
             cl_array_init(&records->columns[i], name,
                           cl_arrow_type_of(table->columns[i].described, records->flags), arena);
    }
    for (size_t i = 0; i < CL_HISTORY_COLUMNS && ok; i++)
        ok = cl_array_init(&records->history[i], history_columns[i].name, history_columns[i].type,
                           arena);
    return ok;
}

cl_records *cl_records_new(const changelog_table *table, const char *const *names, unsigned flags)
{
    cl_records *records = calloc(1, sizeof(*records));

    if (!records)
        return NULL;
    records->references = 1;
    records->flags = flags;
    records->shown.table = changelog_table_retain(table);
    if (init_arrays(records, names))
        return records;
    changelog_records_release(&records->shown);
    return NULL;
}

void cl_records_retain(cl_records *records)
{
    __atomic_add_fetch(&records->references, 1, __ATOMIC_RELAXED);
}

static void free_records(cl_records *records)
{
    if (!records)
        return;
    for (size_t i = 0; records->history && i < records->column_count + CL_HISTORY_COLUMNS; i++)
        cl_array_free(&records->columns[i]);
    changelog_table_release(records->shown.table);
    cl_arena_free(&records->arena);
    free(records);
}

cl_spare *cl_spare_new(void)
{
    cl_spare *spare = malloc(sizeof(*spare));

    if (spare)
        *spare = (cl_spare){.references = 1};
    return spare;
}

void cl_spare_release(cl_spare *spare)
{
    if (!spare || __atomic_sub_fetch(&spare->references, 1, __ATOMIC_ACQ_REL) != 0)
        return;
    free_records(spare->records);
    free(spare);
}

static cl_records *swap_spare(cl_spare *spare, cl_records *records)
{
    return __atomic_exchange_n(&spare->records, records, __ATOMIC_ACQ_REL);
}

void cl_records_recycle(cl_records *records, cl_spare *spare)
{
    cl_records *old = swap_spare(spare, NULL);

    __atomic_add_fetch(&spare->references, 1, __ATOMIC_RELAXED);
    records->spare = spare;
    if (old && old->shown.table != records->shown.table)
        old = swap_spare(spare, old);
    else
        for (size_t i = 0; old && i < records->column_count + CL_HISTORY_COLUMNS; i++)
            cl_array_take_buffers(&records->columns[i], &old->columns[i]);
    free_records(old);
}

void changelog_records_release(const changelog_records *shown)
{
    cl_records *records = (cl_records *)shown;
    cl_spare *spare;

    if (!records || __atomic_sub_fetch(&records->references, 1, __ATOMIC_ACQ_REL) != 0)
        return;
    spare = records->spare;
    if (spare && shown->bytes >= SMALLEST_SPARE && shown->bytes <= LARGEST_SPARE)
        records = swap_spare(spare, records);
    free_records(records);
    cl_spare_release(spare);
}

changelog_status cl_records_check(cl_records *records, changelog_error *error)
{
    size_t bytes = 0;

    for (size_t i = 0; i < records->column_count + CL_HISTORY_COLUMNS; i++) {
        const cl_array *array = &records->columns[i];

        if (cl_array_failed(array))
            return cl_fail_memory(error);
        bytes += cl_array_size(array);
        if (bytes > INT32_MAX && cl_array_overflowed(array))
            return cl_fail(
                error, CHANGELOG_ERROR_LIMIT,
                "Leave the column out with the option exclude-columns.",
                "column \"%s\" of table \"%s\" needs more than the 2GB of an Arrow array",
                array->name, changelog_table_name(records->shown.table, CHANGELOG_REPORTED));
    }
    records->shown.bytes = bytes;
    records->shown.rows = records->history[CL_SEQUENCE].length;
    return CHANGELOG_OK;
}

changelog_status cl_records_finish(cl_records *records, changelog_error *error)
{
    for (size_t i = 0; i < records->column_count + CL_HISTORY_COLUMNS; i++)
        cl_array_finish(&records->columns[i]);
    return cl_records_check(records, error);
}

bool cl_records_same_schema(const cl_records *a, const cl_records *b)
{
    if (a->column_count != b->column_count)
        return false;
    for (size_t i = 0; i < a->column_count; i++) {
        cl_arrow_type one = a->columns[i].type;
        cl_arrow_type other = b->columns[i].type;

        if (strcmp(a->columns[i].name, b->columns[i].name) != 0 || one.kind != other.kind ||
            one.is_list != other.is_list || one.precision != other.precision ||
            one.scale != other.scale)
            return false;
    }
    return true;
}
