/* What changed between two descriptions of a table. */
#include "lib/objects.h"

typedef struct report {
    changelog_difference *differences;
    size_t capacity;
    size_t count;
} report;

static void add(report *out, changelog_difference_kind kind, const changelog_column *before,
                const changelog_column *after, changelog_value fill)
{
    if (out->count < out->capacity)
        out->differences[out->count] = (changelog_difference){kind, before, after, fill};
    out->count++;
}

/* The column of `table` that has the same id. Ids rise from column to column. */
static const changelog_column *counterpart(const changelog_table *table,
                                           const changelog_column *column)
{
    size_t low = 0;
    size_t high = table->description.column_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int32_t id = table->description.columns[middle].id;

        if (id == column->described->id)
            return &table->columns[middle];
        if (id < column->described->id)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

static bool same_key(const cl_description *a, const cl_description *b)
{
    if (a->identity != b->identity || a->key.count != b->key.count)
        return false;
    for (size_t i = 0; i < a->key.count; i++)
        if (a->columns[a->key.columns[i]].id != b->columns[b->key.columns[i]].id)
            return false;
    return true;
}

static bool differs(changelog_difference_kind kind, const cl_column *a, const cl_column *b)
{
    if (kind == CHANGELOG_COLUMN_RENAMED)
        return strcmp(a->name, b->name) != 0;
    return a->types[0].oid != b->types[0].oid || a->types[0].modifier != b->types[0].modifier;
}

static void compare_columns(report *out, const changelog_table *before,
                            const changelog_table *after)
{
    for (int kind = CHANGELOG_COLUMN_DROPPED; kind <= CHANGELOG_COLUMN_RETYPED; kind++) {
        for (size_t i = 0; i < before->description.column_count; i++) {
            const changelog_column *old = &before->columns[i];
            const changelog_column *new = counterpart(after, old);

            if (kind == CHANGELOG_COLUMN_DROPPED
                    ? !new
                    : new &&differs(kind, old->described, new->described))
                add(out, kind, old, new, cl_unknown_value());
        }
    }
}

/*
 * A rewrite makes PostgreSQL forget a fill value, and a newer partition never had it. So the lack
 * of one proves NULL only for the same storage.
 */
static changelog_value fill_of(const changelog_column *column, const cl_description *before,
                               const cl_description *after)
{
    uint32_t leaf = after->relations[CHANGELOG_LEAF].id;
    bool never_rewritten = after->storage == leaf && before->relations[CHANGELOG_LEAF].id == leaf;

    if (column->described->fill.tag != CL_NULL || never_rewritten ||
        (after->storage && before->storage == after->storage))
        return changelog_column_fill(column);
    return cl_unknown_value();
}

size_t changelog_table_diff(const changelog_table *before, const changelog_table *after,
                            changelog_difference *differences, size_t capacity)
{
    const cl_relation *old = &before->description.relations[CHANGELOG_REPORTED];
    const cl_relation *new = &after->description.relations[CHANGELOG_REPORTED];
    report out = {differences, capacity, 0};

    if (old->id != new->id) {
        add(&out, CHANGELOG_TABLE_REPLACED, NULL, NULL, cl_unknown_value());
        return out.count;
    }
    if (strcmp(old->schema, new->schema) != 0 || strcmp(old->name, new->name) != 0)
        add(&out, CHANGELOG_TABLE_RENAMED, NULL, NULL, cl_unknown_value());
    if (!same_key(&before->description, &after->description))
        add(&out, CHANGELOG_KEY_CHANGED, NULL, NULL, cl_unknown_value());
    compare_columns(&out, before, after);
    for (size_t i = 0; i < after->description.column_count; i++)
        if (!counterpart(before, &after->columns[i]))
            add(&out, CHANGELOG_COLUMN_ADDED, NULL, &after->columns[i],
                fill_of(&after->columns[i], &before->description, &after->description));
    return out.count;
}
