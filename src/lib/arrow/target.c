#include "lib/arrow/target.h"

#include "common/error.h"

#include <stdlib.h>

static bool search(const cl_targets *targets, uint32_t id, size_t *index)
{
    size_t high = cl_target_count(targets);

    for (*index = 0; *index < high;) {
        size_t middle = *index + (high - *index) / 2;

        if (cl_target_at(targets, middle)->id < id)
            *index = middle + 1;
        else
            high = middle;
    }
    return *index < cl_target_count(targets) && cl_target_at(targets, *index)->id == id;
}

cl_target *cl_target_find(cl_targets *targets, uint32_t id)
{
    cl_target *target;
    uint8_t *place;
    size_t index;

    if (search(targets, id, &index))
        return cl_target_at(targets, index);
    if (!cl_buffer_reserve(targets, sizeof(target)) || !(target = calloc(1, sizeof(*target))))
        return NULL;
    target->id = id;
    place = targets->data + index * sizeof(target);
    memmove(place + sizeof(target), place, targets->size - index * sizeof(target));
    memcpy(place, (const void *)&target, sizeof(target));
    targets->size += sizeof(target);
    return target;
}

static void free_target(cl_target *target)
{
    changelog_table_release(target->table);
    cl_arena_free(&target->arena);
    free(target);
}

void cl_target_remove(cl_targets *targets, uint32_t id)
{
    size_t index;
    size_t at;

    if (!search(targets, id, &index))
        return;
    free_target(cl_target_at(targets, index));
    at = index * sizeof(cl_target *);
    targets->size -= sizeof(cl_target *);
    memmove(targets->data + at, targets->data + at + sizeof(cl_target *), targets->size - at);
}

void cl_targets_free(cl_targets *targets)
{
    for (size_t i = 0; i < cl_target_count(targets); i++)
        free_target(cl_target_at(targets, i));
    cl_buffer_free(targets);
}

static bool same_column(const cl_column *a, const cl_column *b)
{
    return a->id == b->id && a->kind == b->kind && strcmp(a->name, b->name) == 0 &&
           a->types[0].oid == b->types[0].oid && a->types[0].modifier == b->types[0].modifier;
}

static bool same_shape(const cl_description *a, const cl_description *b)
{
    const cl_relation *one = &a->relations[CHANGELOG_REPORTED];
    const cl_relation *other = &b->relations[CHANGELOG_REPORTED];

    if (a->column_count != b->column_count || a->key.count != b->key.count ||
        strcmp(one->name, other->name) != 0 || strcmp(one->schema, other->schema) != 0)
        return false;
    for (size_t i = 0; i < a->key.count; i++)
        if (a->key.columns[i] != b->key.columns[i])
            return false;
    for (size_t i = 0; i < a->column_count; i++)
        if (!same_column(&a->columns[i], &b->columns[i]))
            return false;
    return true;
}

bool cl_target_fits(const cl_target *target, const changelog_table *table)
{
    return target->table == table ||
           (target->table && same_shape(&target->table->description, &table->description));
}

bool cl_target_set_table(cl_target *target, const changelog_table *table)
{
    const changelog_table *known = target->table;
    bool is_new;

    if (known == table)
        return false;
    is_new = !known || known->bytes.size != table->bytes.size ||
             memcmp(known->bytes.data, table->bytes.data, table->bytes.size) != 0;
    target->table = changelog_table_retain(table);
    changelog_table_release(known);
    return is_new;
}

changelog_status cl_target_plan(cl_target *target, const changelog_table *table,
                                const changelog_plan *plan, changelog_error *error)
{
    const char **names = NULL;

    cl_target_set_table(target, table);
    target->records = NULL;
    target->plan = *plan;
    cl_arena_reset(&target->arena);
    if (!(plan->flags & CHANGELOG_LEAVE_OUT))
        CL_TRY(cl_records_names(table, plan, &target->arena, &names, error));
    target->plan.names = names;
    return CHANGELOG_OK;
}
